"""Collect the notes that describe the reader's decisions.

The text of a note contains only counts and column names from the source. Any other content is
passed as `example`, which the shareable notes omit.
"""

from ..utils.text import format_count, format_list, quote

TIDY_REMEDY = "Turn tidying off to keep such rows."
UNCOMPUTED_REMEDY = "Open the workbook in Excel or LibreOffice, and save it."


class Notes:
    """Notes on the whole table, and notes on columns grouped by their template."""

    def __init__(self) -> None:
        self._table_notes: list[tuple[str, str, str]] = []
        self._column_notes: dict[str, list[tuple[str, int, str]]] = {}

    def add_note(self, fact: str, remedy: str = "", *, example: str = "") -> None:
        """Add a note on the table. `fact` has no final period, since `example` follows it."""
        self._table_notes.append((fact, remedy, example))

    def add_column_note(
        self, column: str, template: str, *, cell_count: int = 0, example: str = ""
    ) -> None:
        """Add a note on `column`. The {} in `template` becomes the list of columns with it."""
        self._column_notes.setdefault(template, []).append((column, cell_count, example))

    def add_notes(self, other: "Notes") -> None:
        self._table_notes += other._table_notes
        for template, entries in other._column_notes.items():
            self._column_notes.setdefault(template, []).extend(entries)

    def format_sentences(self, *, with_examples: bool) -> tuple[str, ...]:
        """Return the text of the table notes, then one text per column template."""
        sentences = [
            f"{fact}{f' ({example})' if example and with_examples else ''}. {remedy}".strip()
            for fact, remedy, example in self._table_notes
        ]
        for template, entries in self._column_notes.items():
            columns = [
                _format_column(name, cell_count, example if with_examples else "")
                for name, cell_count, example in entries
            ]
            sentences.append(template.format(format_list(columns)))
        return tuple(sentences)


def _format_column(name: str, cell_count: int, example: str) -> str:
    count = format_count(cell_count, "cell") if cell_count else ""
    detail = ", such as ".join(filter(None, [count, example]))
    return quote(name) + (f" ({detail})" if detail else "")
