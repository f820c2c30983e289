"""Writes a cell's value as the file stores it, and as Excel in US English shows it."""

import datetime
import re
from typing import Any

import xlfmt
from openpyxl.styles import numbers
from openpyxl.utils.datetime import MAC_EPOCH, from_excel

PLAIN_FORMATS = ("general", "@")
BUILT_IN_FORMATS = {
    **dict.fromkeys((14, *range(27, 32), 36, *range(50, 59)), "m/d/yyyy"),
    **dict.fromkeys(range(32, 36), "h:mm:ss"),
    22: "m/d/yyyy h:mm",
    47: "mm:ss.0",
    44: r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)',
}
"""By their ids, those for which openpyxl has no code, or not the one that Excel uses."""
FOREIGN_NAMES = re.compile(r"\[\$-(?![\dA-F]*09\]|F800|en|x-sys)[^]]+\].*(mmm|ddd)", re.I)
"""A date with the name of its month or day in another language, which xlfmt lacks."""
CONTROL_CHARACTER = re.compile(r"_x(00[01][\dA-F])_")
LAST_DAY = 2_957_003
"""The last that is before the year 10000, whether days count from 1900 or 1904."""
NO_DATE = "########"


def number_format(cell: Any) -> str:
    """Return the cell's format, or an empty string for one that changes nothing."""
    code = BUILT_IN_FORMATS.get(cell.style_array.numFmtId) or cell.number_format or ""
    return "" if code.lower() in PLAIN_FORMATS else code


def stored(cell: Any, epoch: datetime.datetime) -> str:
    """Write the value in full, and a date as in `2024-03-01`."""
    value, code = cell.value, number_format(cell)
    if _is_date(value, code) and 0 <= value <= LAST_DAY and not numbers.is_timedelta_format(code):
        value = from_excel(value, epoch)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else _unescaped(str(value))


def shown(cell: Any, epoch: datetime.datetime) -> str:
    """Write the value in the cell's format, without the spaces that only align it."""
    value, code = cell.value, number_format(cell)
    if not code or value is None or cell.data_type == "e" or FOREIGN_NAMES.search(code):
        return stored(cell, epoch)
    try:
        text = xlfmt.format_value(value, code, date1904=epoch == MAC_EPOCH)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return NO_DATE if _is_date(value, code) else stored(cell, epoch)
    return _unescaped(text).strip(" ")


def _unescaped(text: str) -> str:
    return CONTROL_CHARACTER.sub(lambda found: chr(int(found[1], 16)), text).replace("\r", "")


def _is_date(value: object, code: str) -> bool:
    return type(value) in (int, float) and bool(numbers.is_date_format(code))
