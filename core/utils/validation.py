"""The public error type, and the validation of parameters."""

import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral

_MAX_LISTED_NAMES = 12


class SplitlabError(ValueError):
    """Invalid input. The message is plain text that names the cause and the remedy."""


def format_error(error: SplitlabError | MemoryError) -> str:
    """Return the message to show to the user."""
    if isinstance(error, MemoryError):
        return "The machine ran out of memory. Drop columns, or use a sample of the rows."
    return str(error)


def format_parameter(parameter: str, value: object) -> str:
    """Format a keyword argument for an error message: `folds=1`, `model='tree'`.

    An estimator, a splitter or an array is abbreviated to its type.
    """
    is_object = hasattr(value, "get_params") or hasattr(value, "get_n_splits")
    if not isinstance(value, type | str) and (is_object or "\n" in str(value)):
        return f"{parameter}={type(value).__name__}(...)"
    return f"{parameter}={str(value)!r}" if isinstance(value, str) else f"{parameter}={value}"


def match_name(
    value: object, names: Iterable[str], noun: str = "column", *, parameter: str | None = None
) -> str:
    """Return the element of `names` that equals `value`, ignoring case, spacing and accent form.

    A tuple is a MultiIndex label. Without a unique match, raise a SplitlabError that names
    `noun` and `parameter`, and suggests close matches.
    """
    levels = value if isinstance(value, tuple) else (value,)
    candidates, text = list(names), " ".join(filter(None, map(str, levels)))
    if text in candidates:
        return text
    spaced = " ".join(unicodedata.normalize("NFC", text).split())
    if spaced in candidates and f"{spaced} (2)" in candidates:
        matches = [spaced, f"{spaced} (2)"]  # the reader numbered names that differ in spacing
    else:
        keys = {text.strip().casefold(), spaced.casefold()}
        matches = [name for name in candidates if name.casefold() in keys]
    if len(matches) == 1:
        return matches[0]
    if suggestions := matches or get_close_matches(text, candidates, n=3):
        remedy = "Did you mean " + " or ".join(f"“{name}”" for name in suggestions) + "?"
    else:
        allowed = ", ".join(f"“{name}”" for name in candidates[:_MAX_LISTED_NAMES])
        remedy = f"Choose one of {allowed}{' …' if len(candidates) > _MAX_LISTED_NAMES else '.'}"
    prefix = f"{format_parameter(parameter, value)} is invalid: there" if parameter else "There"
    raise SplitlabError(f"{prefix} is no {noun} “{text}”. {remedy}")


def check_integer(
    parameter: str, value: object, *, minimum: int, maximum: int | None = None
) -> int:
    """Return `value` as an int, or raise a SplitlabError if it is no integer within the bounds."""
    if isinstance(value, Integral):
        integer = int(value)
        if minimum <= integer and (maximum is None or integer <= maximum):
            return integer
    allowed = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum:,}"
    raise SplitlabError(
        f"{format_parameter(parameter, value)} is invalid: use an integer {allowed}."
    )
