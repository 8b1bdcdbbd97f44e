"""Formatting of names, counts and lists for messages."""

from collections.abc import Iterable, Sequence

_MAX_LENGTH = 60


def quote(value: object) -> str:
    """Quote `value`, truncated to 60 characters and with unprintable characters as spaces."""
    text = "".join(char if char.isprintable() else " " for char in str(value)[: _MAX_LENGTH + 1])
    return f"“{text[:_MAX_LENGTH]}…”" if len(text) > _MAX_LENGTH else f"“{text}”"


def format_count(count: int, noun: str) -> str:
    """Format a count with its singular or plural noun: `1 row`, `1,200 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(items: Sequence[str], max_items: int = 5) -> str:
    """Join the first `max_items` items with commas, and count the rest."""
    omitted_count = len(items) - max_items
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(items[:max_items]) + suffix


def quote_names(names: Iterable[object]) -> str:
    """Quote each name, and join them as `format_list` does."""
    return format_list([quote(name) for name in names])
