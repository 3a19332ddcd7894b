"""Finds a name as someone typed it, or as a spreadsheet saved it."""

import re
import unicodedata
from collections.abc import Callable, Sequence

UNSEEN = str.maketrans("\u00a0\u2009\u202f\u3000", "    ", "\u200b\ufeff")  # spaces, and no widths


def tidy(name: str) -> str:
    """Return the name without the differences that nobody can see, such as a no-break space."""
    if not name.isascii():
        name = unicodedata.normalize("NFC", name).translate(UNSEEN)
    return name.strip()


def bare(name: str) -> str:
    """Return the name without case or punctuation, so that `Max Clients` is `max_clients`."""
    return re.sub(r"[\W_]+", "", tidy(name).casefold()) or name


def meant_by(text: str, names: Sequence[str], loosely: bool = False) -> list[int]:
    """Return the positions of the names that are nearest to the text, of those that match it.

    Case is ignored if it must be, and then `loosely` also punctuation.
    """
    spellings: list[Callable[[str], str]] = [str, tidy, lambda name: tidy(name).casefold()]
    for spelt in [*spellings, bare] if loosely else spellings:
        if found := [i for i, name in enumerate(names) if spelt(name) == spelt(text)]:
            return found
    return []
