"""Finds a name as someone typed it, or as a spreadsheet saved it."""

import re
import unicodedata
from collections.abc import Sequence


def tidy(name: str) -> str:
    """Return the name without the differences that nobody can see, such as a no-break space."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def bare(name: str) -> str:
    """Return the name without case or punctuation, so that `Max Clients` is `max_clients`."""
    return re.sub(r"[\W_]+", "", tidy(name).casefold()) or name


def meant_by(text: str, names: Sequence[str], loosely: bool = False) -> list[int]:
    """Return the positions of the names that are nearest to the text, of those that match it.

    Case is ignored if it must be, and then `loosely` also punctuation.
    """
    spellings = [str, tidy, lambda name: tidy(name).casefold(), *[bare] * loosely]
    for spelt in spellings:
        if found := [i for i, name in enumerate(names) if spelt(name) == spelt(text)]:
            return found
    return []
