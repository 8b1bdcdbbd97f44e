"""Size limits for tables, checked before the memory is allocated."""

from ..utils.validation import SplitlabError

MAX_BYTES = 500 * 2**20
MAX_ROWS = 5_000_000
MAX_COLUMNS = 10_000
MAX_SHEET_CELLS = 15_000_000
_MARKUP_BYTES_PER_CELL = 200  # LibreOffice writes about 150 for a number


def check_size(size: int, subject: str = "The file") -> None:
    """Raise if `size` bytes exceed MAX_BYTES. `subject` starts the error message."""
    if size > MAX_BYTES:
        raise SplitlabError(
            f"{subject} is larger than the limit of {MAX_BYTES // 2**20} MB. "
            "Use a sample of the rows, or fewer columns."
        )


def check_decompressed_size(size: int) -> None:
    check_size(size, "The decompressed file")


def check_shape(row_count: int = 0, column_count: int = 0) -> None:
    """Raise if a table exceeds MAX_ROWS or MAX_COLUMNS."""
    if row_count > MAX_ROWS:
        raise SplitlabError(
            f"The table has more rows than the limit of {MAX_ROWS:,}. Use a sample of the rows."
        )
    if column_count > MAX_COLUMNS:
        raise SplitlabError(
            f"The table has {column_count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Select fewer columns."
        )


def check_cell_count(row_count: int, column_count: int, *, allow_index: bool = False) -> None:
    """Check the declared shape of a table that is not built yet, at one byte per cell.

    `allow_index` permits one extra column, which may be a stored index.
    """
    check_shape(row_count, column_count - allow_index)
    check_decompressed_size(row_count * column_count)


def check_sheet_area(row_count: int, column_count: int) -> None:
    if row_count * column_count > MAX_SHEET_CELLS:
        raise SplitlabError(
            f"The used area of a sheet reaches row {row_count:,} and column {column_count:,}, past "
            f"the limit of {MAX_SHEET_CELLS:,} cells. Delete stray cells, or save the table as CSV."
        )


def check_total_sheet_area(cell_count: int) -> None:
    if cell_count > MAX_SHEET_CELLS:
        raise SplitlabError(
            f"The used areas of the sheets add up to {cell_count:,} cells, past the limit of "
            f"{MAX_SHEET_CELLS:,}. Delete stray cells or other sheets, or save the table as CSV."
        )


def check_workbook_size(size: int, cell_count: int) -> None:
    """Check the decompressed size without cell markup, or no sheet could reach MAX_SHEET_CELLS."""
    check_size(size - _MARKUP_BYTES_PER_CELL * cell_count, "The decompressed workbook")
