"""What goes wrong with one cell, and how a message shows it."""

_SHOWN_CHARACTERS = 60


class CellError(ValueError):
    """One cell cannot be read. The rest of the table still can."""


class AmbiguityError(ValueError):
    """A cell has two readings and the file does not settle it, so the table cannot be read."""


def shown(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…")
