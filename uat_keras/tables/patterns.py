"""The grammar of dates, durations and numbers, for classifying cells and for parsing them.

The patterns match a cell's mask: the cell with every digit replaced by 0. A cell's digits can
therefore never influence which field is read where.
"""

import re

MASK_TABLE = str.maketrans("123456789−\u00a0\u202f", "000000000-  ")

MONTH_NAMES = (  # noqa: SIM905
    "january february march april may june july august september october november december"
).split()
MONTH_NUMBERS = {name[:n]: i for i, name in enumerate(MONTH_NAMES, 1) for n in (None, 4, 3)}
UTC_OFFSET_HOURS = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "jst": 9}
UTC_OFFSET_HOURS |= {"cet": 1, "cest": 2, "eet": 2, "eest": 3, "est": -5, "edt": -4}
UTC_OFFSET_HOURS |= {"cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
# The value of each named group that matches something other than digits.
TOKEN_VALUES = MONTH_NUMBERS | UTC_OFFSET_HOURS | {"a": 0, "p": 12, "+": 1, "-": -1, ".": 1}

YEAR = r"(?P<year>\d{4})"
MONTH = r"(?P<month>\d\d?)"
MONTH_NAME = rf"(?P<month>{'|'.join(MONTH_NUMBERS)})\.?"
DAY = r"(?P<day>\d\d?)"
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
ORDINAL_SUFFIX = r"(?:st|nd|rd|th|\.)?"
# The meaning of `first`, `second`, `third` and `day_or_year` depends on the whole column.
FIRST, SECOND = r"(?P<first>\d\d?)", r"(?P<second>\d\d?)"
LAST = rf"(?:{YEAR}|'?(?P<third>\d\d))"
DAY_OR_YEAR = r"(?P<day_or_year>\d\d?)"

FRACTION = r"(?:(?:[.,]|:(?=\d{3}))(?P<fraction>\d{1,9})\d*)?"
MERIDIEM = r"(?: ?(?P<meridiem>[ap])\.?m\.?)?"
CLOCK = (
    r"(?P<hours>\d\d?)(?:(?P<_separator>[-:.h]?)(?P<minutes>\d\d|(?<=:)\d)"
    rf"(?:(?P=_separator)(?P<seconds>\d\d|(?<=:)\d){FRACTION})?"
    rf"|(?<=T\d\d)|(?= ?[ap]\.?m)){MERIDIEM}"
)
ZONE = (
    r"(?: ?(?P<zone>[a-z]{1,5}))?"
    r"(?: ?(?P<sign>[-+])(?P<offset_hours>\d\d?)(?::?(?P<offset_minutes>\d\d))?"
    r"(?: [a-z]{3,5}| \(.*\))?)?"
)
TIME = rf"(?:,? +(?:at |- )?|[T_,-]|(?<=/\d{{4}}):){CLOCK}{ZONE}"

DAY_FORMATS = [
    rf"{YEAR}(?P<_mark>[-/._]) ?{MONTH}(?P=_mark) ?{DAY}\.?",  # 2024-01-31
    rf"{YEAR}[年년] ?{MONTH}[月월] ?{DAY}[日일]",
    rf"{FIRST}(?P<_mark>[-/]) ?{SECOND}(?P=_mark) ?{LAST}",  # 31/01/2024, 1/31/24, 24-01-31
    rf"{FIRST}(?P<dot>\.) ?{SECOND}\. ?{LAST}",  # 31.01.2024
    rf"{FIRST}{ORDINAL_SUFFIX}[- /]*{MONTH_NAME}[- /,]*{LAST}",  # 31-Jan-2024
    rf"{MONTH_NAME}[- /]*{DAY}{ORDINAL_SUFFIX}[- /,]+{LAST}",  # Jan 31, 2024
    rf"{YEAR}[- /]?{MONTH_NAME}[- /]?{DAY}",  # 2024-Jan-31
    rf"{MONTH_NAME}[- /]*{DAY_OR_YEAR}{ORDINAL_SUFFIX}",  # Jan 31, Jan 70
    rf"{DAY_OR_YEAR}{ORDINAL_SUFFIX}[- /]+{MONTH_NAME}",  # 31-Jan
]
DATE_FORMATS = [
    *(rf"{WEEKDAY}{day}(?:{TIME})?" for day in DAY_FORMATS),
    rf"{DAY_FORMATS[0]}(?:{TIME})?/\d{{4}}-\S+",  # the start of an ISO 8601 interval
    rf"{WEEKDAY}{MONTH_NAME} +{DAY}{TIME} {YEAR}",  # ctime: Wed Jan 31 13:00:00 2024
    rf"{YEAR}(?P<month>\d\d)(?P<day>\d\d)[T _:-]{CLOCK}{ZONE}",  # 20240131T130000
    rf"{MONTH_NAME}[- /,]*{LAST}",  # Jan 2024, Jan '24
    rf"{YEAR}[- /]?{MONTH_NAME}",
    rf"{YEAR}[-/m](?P<month>\d\d)",  # 2024-01, 2024M01
    rf"{MONTH}/{YEAR}",
    rf"{YEAR}[- ]?q(?P<quarter>\d)",
    rf"q(?P<quarter>\d)[- ]?{YEAR}",
]
DURATION_FORMAT = (  # 13:30, 1:30:00 PM, -0:05.5, and pandas's -1 days +23:00:00
    r"(?:(?P<days_sign>-)?(?P<days>\d{1,6}) ?d(?:ays?)?,? )?(?P<sign>[-+])?"
    rf"(?P<hours>\d{{1,6}}):(?P<minutes>\d\d|\d(?=:))(?::(?P<seconds>\d\d?))?{FRACTION}{MERIDIEM}"
)
NUMBER_FORMAT = (  # with any thousands separators, currency symbol and unit
    r"[-+(]?(?:[$€£]?(?:\d+(?:[ '’]\d{3})*(?:[.,]\d+)*\.?|[.,]\d+)(?:[ed][-+]?\d+)?|inf(?:inity)?)"
    r"[-)]?(?:\s?[^\s\d,;|.:\"-]{1,5})?"
)
PATTERNS = {
    "date": [re.compile(rf" *{date}\s*", re.IGNORECASE | re.ASCII) for date in DATE_FORMATS],
    "time": [re.compile(rf" *{DURATION_FORMAT}\s*", re.IGNORECASE | re.ASCII)],
    "number": [re.compile(NUMBER_FORMAT, re.IGNORECASE)],
}
MAX_VALUE_LENGTH = 80  # a longer cell is text, which bounds the patterns' backtracking


def match_mask(mask: str, cell_type: str) -> re.Match[str] | None:
    """Return the first match of `mask` among the patterns of `cell_type`, or None."""
    if len(mask) > MAX_VALUE_LENGTH:
        return None
    return next(filter(None, (pattern.fullmatch(mask) for pattern in PATTERNS[cell_type])), None)
