"""The check types: one file each, behind `base.BaseCheck` and listed in `registry`."""
