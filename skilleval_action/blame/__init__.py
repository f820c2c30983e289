"""Finds the hunks of an edit that caused a confirmed drop."""
