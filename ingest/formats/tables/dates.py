"""Times as people and spreadsheets write them.

dateutil is not used: it fills missing parts in from today, drops zones that it does not know
and reverses the sign of `GMT+2`, all without a word.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import date, datetime, time, timedelta, timezone
from functools import cached_property

from ingest.formats.tables.errors import AmbiguityError, CellError, shown

SMALLEST_EPOCH = 100_000_000

_SERIAL_ZERO = datetime.combine(date(1899, 12, 30), time())
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
# CST, IST and BST each name several zones.
_ZONE_HOURS = {
    "z": 0,
    "ut": 0,
    "utc": 0,
    "gmt": 0,
    "wet": 0,
    "west": 1,
    "cet": 1,
    "cest": 2,
    "eet": 2,
    "eest": 3,
    "jst": 9,
    "kst": 9,
    "aest": 10,
    "aedt": 11,
    "est": -5,
    "edt": -4,
    "cdt": -5,
    "mst": -7,
    "mdt": -6,
    "pst": -8,
    "pdt": -7,
}
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d:\d\d)?)?")
_COMPACT = re.compile(r"(?:19|20)\d{6}(?:t?\d{6}(?:z|[-+]\d{4})?)?")
_NUMBER = re.compile(r"\d{1,20}(?:[.,]\d{1,20})?(?:e\+?\d\d?)?")
_CLOCK = re.compile(
    r"(?:(?<=\d)[t_]|\bat |(?<![\d:]))(?P<hour>\d\d?)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?|(?= ?[ap]\.?m\b))"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?"
    r"(?: ?(?:utc|gmt)?(?P<sign>[-+])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?"
    r"(?: \(.*\)| [a-z]{3,4}$)?| ?(?P<zone>[a-z]{1,5})(?= \d{4}$|$))?"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.年] ?)(\d\d?)(?:[-/.月] ?)(\d\d?)[.日]?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_NAME, _DAY = r"(?P<month>[a-z]{3,9})\.?", r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_NAMED = (
    re.compile(rf"{_DAY}(?: of)?[-/ ]?{_NAME},?[-/ ]?(?P<year>\d{{4}}|\d\d)"),
    re.compile(rf"{_NAME}[-/ ]{_DAY}(?:, ?|[-/ ])(?P<year>\d{{4}}|\d\d)"),
    re.compile(rf"(?P<year>\d{{4}})[-/ ]{_NAME}[-/ ]{_DAY}"),
)
_ASK = "Name the order with --date-order dmy or --date-order mdy."


class DateReader:
    """Reads one table's times. `survey` gives all of them, if day and month are in doubt."""

    def __init__(
        self, order: str | None, survey: Callable[[], Iterable[str]], warnings: list[str]
    ) -> None:
        self._order = order
        self._survey = survey
        self._warnings = warnings

    def read(self, text: str) -> datetime | float:
        """A datetime, naive where the text gives no offset, or an epoch number."""
        try:
            if _ISO.fullmatch(text):
                return datetime.fromisoformat(text)
            plain = _plain(text)
            if _COMPACT.fullmatch(plain):
                return datetime.fromisoformat(re.sub(r"^(\d{8})t?(?=\d)", r"\1T", plain).upper())
            if _NUMBER.fullmatch(plain):
                return _from_digits(plain)
            day, clock = _split(plain)
            return datetime.combine(self._date(day, text), _time(clock) if clock else time())
        except (CellError, AmbiguityError):
            raise
        except (ValueError, OverflowError) as error:
            order = f" with --date-order {self._order}" if self._order else ""
            raise CellError(f"{shown(text)} is not a real time{order}: {error}.") from error

    def _date(self, day: str, text: str) -> date:
        if match := _YEAR_FIRST.fullmatch(day):
            return date(int(match[1]), int(match[2]), int(match[3]))
        if match := _YEAR_LAST.fullmatch(day):
            first, second, year = int(match[1]), int(match[3]), _year(match[4])
            order = self._order or self._settle(match, text)
            return date(year, second, first) if order == "dmy" else date(year, first, second)
        for spelling in _NAMED:
            if match := spelling.fullmatch(day):
                for number, name in enumerate(_MONTHS, 1):
                    if name.startswith(match["month"]):
                        return date(_year(match["year"]), number, int(match["day"]))
        raise CellError(f"{shown(text)} is not a date. Write it as 2026-03-04 or 2026-03-04 15:30.")

    def _settle(self, match: re.Match[str], text: str) -> str:
        if match[2] == "-" and len(match[4]) == 2:
            raise AmbiguityError(f"{shown(text)} does not show which part is the year. {_ASK}")
        if order := _only_order(match):
            return order
        if int(match[1]) == int(match[3]):
            return "dmy"
        if len(self._examples) == 2:
            raise AmbiguityError(
                f"{shown(text)} could be day first or month first, and the file has both:"
                f" {shown(self._examples['dmy'])} and {shown(self._examples['mdy'])}."
                " Write its dates one way; --date-order refuses those of the other."
            )
        if self._examples:
            return next(iter(self._examples))
        if match[2] != ".":
            raise AmbiguityError(
                f"{shown(text)} could be day first or month first, and no date in the file shows"
                f" which. {_ASK}"
            )
        warning = "Dates with dots were read day first. --date-order mdy reads them month first."
        if warning not in self._warnings:
            self._warnings.append(warning)
        return "dmy"

    @cached_property
    def _examples(self) -> dict[str, str]:
        """A cell that proves each order."""
        examples: dict[str, str] = {}
        for text in self._survey():
            match = _YEAR_LAST.fullmatch(_split(_plain(text))[0])
            if match and (order := _only_order(match)):
                examples.setdefault(order, text)
        return examples


def from_number(number: float) -> datetime | float:
    """Epoch numbers stay numbers. A spreadsheet's count of days becomes a datetime."""
    if SMALLEST_EPOCH <= number < 1e19:
        return number
    if 20_000 <= number < 80_000:
        return _SERIAL_ZERO + timedelta(seconds=round(number * 86_400))
    raise CellError(f"{shown(number)} is not a date, an epoch time or a spreadsheet's day number.")


def _from_digits(text: str) -> datetime | float:
    number = int(text) if text.isdecimal() else float(text.replace(",", "."))
    if "e" in text and number >= SMALLEST_EPOCH and text.index("e") < 9:
        raise CellError(f"{shown(text)} is an epoch time that a spreadsheet has rounded off.")
    return from_number(number)


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text[:200]).lower().split())


def _split(text: str) -> tuple[str, re.Match[str] | None]:
    if clock := _CLOCK.search(text):
        text = f"{text[: clock.start()].rstrip(' ,-')} {text[clock.end() :].strip(' ,')}"
    return _WEEKDAY.sub("", text.strip()), clock


def _only_order(match: re.Match[str]) -> str | None:
    first, second = int(match[1]), int(match[3])
    if first > 12 >= second:
        return "dmy"
    if second > 12 >= first:
        return "mdy"
    # With both over 12 neither order works, and the date is refused under either.
    return None


def _year(text: str) -> int:
    return int(text) + (2000 if len(text) == 2 else 0)


def _time(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"]:
        if hour > 12:
            raise ValueError("an hour with AM or PM is at most 12")
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    zone = None
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        zone = timezone(-offset if clock["sign"] == "-" else offset)
    elif name := clock["zone"]:
        if name not in _ZONE_HOURS:
            raise CellError(f"{name.upper()} does not name one time zone. Write it as +05:30, say.")
        zone = timezone(timedelta(hours=_ZONE_HOURS[name]))
    microsecond = int((clock["fraction"] or "")[:6].ljust(6, "0"))
    return time(hour, int(clock["minute"] or 0), int(clock["second"] or 0), microsecond, zone)
