"""What a time looks like: the parts of a cell, before anything is decided about their meaning."""

import re

from dateutil.parser import parserinfo

PARTS = re.compile(
    r"""
    (?P<date> .*? )
    (?: (?<![\d.])
        (?P<clock> \d\d?:\d\d?:\d\d? | \d\d?:[0-5]\d(?![.,]\d) | (?<=T)\d{4}
            # Without colons, only what follows a date is taken for a clock.
            | (?: (?<=\d[ T:_-]) | (?<=^T) ) (?: \d\d?(?:\.\d\d){1,2} | \d{6} )
            | (?<=[\d./-]\d\d\ ) \d{4}$
        ) (?!\d)
        (?P<fraction> [.,:]\d+ )?
        \s? (?P<half> [AP]\.?M\b\.? )?
        (?: \ ?(?:UTC|GMT)? (?P<offset> [+-]\d\d?(?::?\d\d)? ) (?!\d) )?
        (?P<zone> \D* )
        (?P<rest> .* )  # more of the date
    )?""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
"""Cuts a time into its parts. It matches any text: without a clock, all of it is the `date`."""

_ENGLISH = parserinfo()
_DAY, _YEAR, _NAME = r"(0?[1-9]|[12]\d|3[01])", r"(\d\d|\d{4})", r"\D{3,30}"
_MONTH = f"({'|'.join(names[0] for names in _ENGLISH.MONTHS)})"
_DATE = re.compile(
    rf"({_NAME} )?({_YEAR} {_DAY} {_DAY}|{_DAY} {_DAY} {_YEAR}|{_DAY} {_NAME} \d{{4}})"
    rf"|({_YEAR} )?({_DAY} {_MONTH}|{_MONTH} {_DAY})( {_YEAR})?"
)
_BESIDE_CLOCK = re.compile(rf"\d{{6}}|\d{{8}}|({_NAME} |{_DAY} )?{_DAY}( {_NAME})?( {_YEAR})?")
_MINUTES = re.compile(r"\d\d:\d\d[.,]\d")  # all that a spreadsheet saves of an exact time
_FILLER = re.compile(r"[ T](0?0:00(:00)?(\.0+)?|12:00:00 AM)$|^\S*(1899|1900|1970)\S*?[ T](?=\d)")
_LONGEST_TIME = 80  # enough letters for `GMT+0100 (Central European Standard Time)`


def fields_of(date: str) -> str:
    """Return a date's numbers and names, without weekdays, punctuation and other fillers.

    >>> fields_of("Sunday, March 3rd, 2024"), fields_of("2024年3月3日")
    ('Mar 3 2024', '2024 3 3')
    """
    return " ".join(
        token[:3].title() if _ENGLISH.month(token) else token
        for token in re.findall(r"\d+(?::\d+)?|[^\W\d_]+", date)
        if not _ENGLISH.jump(token)
        and _ENGLISH.weekday(token) is None
        and (token.isascii() or len(token) > 1)
    )


def without_filler(cell: str) -> str:
    """Return a date without the midnight, or a clock without the day zero, that an export added.

    >>> without_filler("2024-03-01 00:00:00"), without_filler("12/30/1899 9:15")
    ('2024-03-01', '9:15')
    """
    return _FILLER.sub("", cell, count=1)


def shape_of(cell: str) -> str | None:
    """Return "date", "clock", "moment" for both, or None. The time need not be one we can read.

    >>> list(map(shape_of, ["2 avril 2024", "1:00 PM", "Oct 11 22:14:15", "10.0.0.1:22"]))
    ['date', 'clock', 'moment', None]
    """
    if len(cell) > _LONGEST_TIME or not (parts := PARTS.fullmatch(cell)):
        return None
    fields = fields_of(f"{parts['date']} {parts['rest'] or ''}")
    if parts["clock"] is None:
        if _DATE.fullmatch(fields):  # but numbers between blanks or commas are a word's symbols
            return "date" if re.search(r"[^\d ,;]", cell) else None
        unknown_clock = _DATE.match(fields) and re.search(r"\b(19|20)\d\d\b", cell)
        return "moment" if unknown_clock or _MINUTES.fullmatch(cell) else None
    if not fields:
        return "clock"
    return "moment" if _DATE.fullmatch(fields) or _BESIDE_CLOCK.fullmatch(fields) else None
