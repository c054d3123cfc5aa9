"""The apostrophe that keeps text as text in a spreadsheet, and on the way back in."""

import unicodedata

# What R, pandas, databases and spreadsheets write for an empty value.
NULL_TEXTS = frozenset(
    {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", r"\N"}
)
SPREADSHEET_ERRORS = frozenset(
    {"#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!", "#ERROR!"}
)
_FORMULA_STARTS = frozenset("=+-@\uff1d\uff0b\uff0d\uff20")


def tidy(text: str) -> str:
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text.strip().strip("\ufeff\u200b").strip())


def needs_guard(text: str) -> bool:
    """Whether a spreadsheet would run this text, or the reader would change it."""
    text = text.lstrip("'")
    return (
        text[:1] in _FORMULA_STARTS
        or text in NULL_TEXTS
        or text in SPREADSHEET_ERRORS
        or text != tidy(text)
    )


def guarded(text: str) -> str:
    return f"'{text}" if needs_guard(text) else text
