"""Read the formats that store column types, such as Parquet and Stata, through a DataFrame.

A few kilobytes of these can expand to gigabytes, so the size is checked before the frame is built.
"""

import io
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...utils.arrays import AnyArray, FloatArray
from .. import limits
from ..converters import normalize_column_name
from ..frames import convert_arrow_table, get_supported_type, make_typed_grid
from ..grid import Grid, ReadContext
from ..table import Reading
from .errors import read_in_subprocess, translate_errors

_PYREADSTAT_READERS = {"stata": "read_dta", "spss": "read_sav", "sas": "read_sas7bdat"}
_SAS_EPOCH, _SPSS_EPOCH = "1960-01-01", "1582-10-14"  # Stata shares the first
# Display format -> the epoch (None for a duration), the NumPy unit, and the units in one step.
_TIME_FORMATS: dict[str, dict[str, tuple[str | None, str, int]]] = {
    "stata": {
        "%-?t[cC]": (_SAS_EPOCH, "us", 1_000),
        "%-?t?d": (_SAS_EPOCH, "D", 1),
        "%-?tw": (_SAS_EPOCH, "W", 1),
        "%-?tm": (_SAS_EPOCH, "M", 1),
        "%-?tq": (_SAS_EPOCH, "M", 3),
        "%-?th": (_SAS_EPOCH, "M", 6),
        "%-?ty": ("0000", "Y", 1),
    },
    "spss": {
        "[AEJS]?DATE|QYR|MOYR|WKYR|YMDHMS": (_SPSS_EPOCH, "us", 10**6),
        "[DM]?TIME": (None, "us", 10**6),
    },
    "sas": {
        "DATETIME|DATEAMPM|MDYAMPM|DT|NLDATM|(?:[BE]|IS)8601D[NTXZ]": (_SAS_EPOCH, "us", 10**6),
        "TIME|TOD|HHMM|MMSS|(?:[BE]|IS)8601T": (None, "us", 10**6),
        "(?:NL|WEEK|WORD)?DAT[EX]|DDMM|MMDD|MMYY|MONYY|YY|JULIAN|(?:[BE]|IS)8601DA": (
            _SAS_EPOCH,
            "D",
            1,
        ),
    },
}
_BATCH_ROWS = 2_048
_COMPRESSION_MAGIC_NUMBERS = (0x184D2204, 0xFD2FB528)  # of LZ4 and Zstandard frames


def read_parquet(data: bytes, reading: Reading, _: ReadContext) -> Grid:
    import pyarrow.parquet as parquet

    with translate_errors("Parquet file"):
        file = parquet.ParquetFile(pa.BufferReader(data))
        metadata, schema = file.metadata, file.schema_arrow
        limits.check_cell_count(metadata.num_rows, len(schema), allow_index=True)
        row_groups = map(metadata.row_group, range(metadata.num_row_groups))
        limits.check_decompressed_size(sum(group.total_byte_size for group in row_groups))
        if names := [field.name for field in schema if not pa.types.is_primitive(field.type)]:
            _check_arrow_text_size(file.iter_batches(_BATCH_ROWS, columns=names, use_threads=False))
        frame = convert_arrow_table(file.read())
    return make_typed_grid(frame, reading)


def read_feather(data: bytes, reading: Reading, _: ReadContext) -> Grid:
    limits.check_decompressed_size(_sum_feather_buffer_sizes(data))
    with translate_errors("Feather file"):
        table = pa.ipc.open_file(data).read_all()
        limits.check_cell_count(table.num_rows, table.num_columns, allow_index=True)
        table.validate(full=True)  # Arrow trusts the file's offsets, and would crash on bad ones
        _check_arrow_text_size(table.to_batches(_BATCH_ROWS))
        frame = convert_arrow_table(table)
    return make_typed_grid(frame, reading)


def _sum_feather_buffer_sizes(data: bytes) -> int:
    """Sum the decompressed sizes of the buffers, which Arrow reveals only by decompressing them.

    Each compressed buffer is preceded by that size as an int64, aligned to 8 bytes.
    """
    integers = np.frombuffer(data, "<i8", len(data) // 8)
    halves = integers[1:].view("<u4")
    sizes = integers[:-1][np.isin(halves[::2], _COMPRESSION_MAGIC_NUMBERS) & (halves[1::2] != 0)]
    return int(sizes[(sizes > 0) & (sizes < 2**40)].sum())


def _check_arrow_text_size(batches: Iterable[pa.RecordBatch]) -> None:
    """Check the size of the non-primitive columns, counting dictionary values once per row."""
    size = 0
    for batch in batches:
        for column in batch.columns:
            if not pa.types.is_primitive(column.type):
                size += _compute_decoded_size(column)
                limits.check_decompressed_size(size)


def _compute_decoded_size(column: pa.Array) -> int:
    """Return the bytes of a column without dictionary encoding and without its offsets."""
    column = column.cast(get_supported_type(column.type))
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    return max(int(column.nbytes) - 4 * len(column), 0)


def read_statistical_file(data: bytes, reading: Reading, context: ReadContext) -> Grid:
    """Read a Stata, SPSS or SAS file, with value labels in columns where most codes have one.

    A type from `kinds` or `like` overrides that: "category" gives labels, "number" codes.
    """
    options, like_reading, notes = context.options, context.like_reading, context.notes
    # These formats declare an encoding, so only the user's correction is inherited.
    inherited = like_reading.encoding if like_reading.format == reading.format else None
    reading = replace(reading, encoding=options.encoding or inherited)
    like_types = {name: converter.column_type for name, converter in context.like_schema.items()}
    fixed_types = {
        normalize_column_name(name).casefold(): str(column_type).lower()
        for name, column_type in {**like_types, **options.kinds}.items()
    }
    file_type = "Stata file" if reading.format == "stata" else f"{reading.format.upper()} file"
    frame, metadata = read_in_subprocess(file_type, _load_with_pyreadstat, data, reading)
    labeled_columns = []
    for name, labels in metadata.variable_value_labels.items():
        if frame[name].dtype.kind in "Mm":
            continue
        codes, fixed_type = frame[name].dropna().unique(), fixed_types.get(name.casefold())
        labeled_count = sum(code in labels for code in codes)
        # A few labels among many values mark the ends of a scale, or answers such as "refused".
        if fixed_type == "category" or (not fixed_type and 2 * labeled_count > len(codes)):
            is_ordinal = metadata.variable_measure.get(name) == "ordinal"
            frame[name] = _make_categorical(frame[name], labels, is_ordinal)
            labeled_columns.append(name)
            notes.add_column_note(
                name, "Read the value labels in {}. Set the type to number for the codes."
            )
        elif labeled_count and not fixed_type:
            notes.add_column_note(
                name,
                "Most values have no label, so the codes are read in {}. "
                "Set the type to category for the labels.",
            )
    indices = map(list(frame).index, labeled_columns)
    return replace(
        make_typed_grid(frame, reading), declared_types=dict.fromkeys(indices, "category")
    )


def _load_with_pyreadstat(data: bytes, reading: Reading) -> tuple[pd.DataFrame, Any]:
    """Check the size limits, then return the frame and pyreadstat's metadata."""
    import pyreadstat

    def read_file(**options: Any) -> Any:
        is_xport = data.startswith(b"HEADER RECORD")
        reader = getattr(
            pyreadstat, "read_xport" if is_xport else _PYREADSTAT_READERS[reading.format]
        )
        # Its own conversion knows only some date formats, and wraps durations at 24 hours.
        return reader(
            io.BytesIO(data), encoding=reading.encoding, disable_datetime_conversion=True, **options
        )

    _, metadata = read_file(metadataonly=True)
    limits.check_cell_count(metadata.number_rows or 0, metadata.number_columns)
    # Only compression and Stata's long strings make a file smaller than its text.
    if data.startswith(b"$FL3") or b"<strls>GSO" in data or b"SASYZCR" in data:
        _check_pyreadstat_text_size(read_file, metadata.readstat_variable_types)
    # An SPSS file need not declare its row count.
    max_rows = min(limits.MAX_ROWS, limits.MAX_BYTES // metadata.number_columns)
    frame, metadata = read_file(row_limit=0 if metadata.number_rows else max_rows + 1)
    limits.check_cell_count(*frame.shape)
    for name, display_format in metadata.original_variable_types.items():
        for pattern, scale in _TIME_FORMATS[reading.format].items():
            if re.match(pattern, display_format or ""):
                frame[name] = _convert_time_counts(frame[name].to_numpy(float), *scale)
                break
    return frame, metadata


def _convert_time_counts(counts: FloatArray, epoch: str | None, unit: str, step: int) -> AnyArray:
    """Convert counts of `step` units since `epoch` to dates, or with no `epoch` to durations."""
    if unit == "W":  # Stata's year has 52 weeks, and its first starts on 1 January
        years, weeks = np.divmod(counts, 52)
        days = _convert_time_counts(weeks, None, "D", 7)
        return np.asarray(_convert_time_counts(years, epoch, "Y", 1) + days)
    offsets = np.round(counts * step).astype(f"timedelta64[{unit}]")
    if epoch is None:
        return offsets
    return np.asarray(np.datetime64(epoch).astype(f"M8[{unit}]") + offsets, "datetime64[us]")


def _check_pyreadstat_text_size(read_file: Callable[..., Any], dtypes: Mapping[str, str]) -> None:
    """Check the size of the string columns in growing chunks that stay well below the limit."""
    names = [name for name, dtype in dtypes.items() if dtype == "string"]
    row_count, size, chunk_rows = 0, 0, 64
    while names:
        chunk, _ = read_file(
            usecols=names, row_offset=row_count, row_limit=chunk_rows, output_format="dict"
        )
        row_count += len(chunk[names[0]])
        size += sum(len(cell or "") + 1 for cells in chunk.values() for cell in cells)
        limits.check_shape(row_count)
        limits.check_decompressed_size(size)
        if len(chunk[names[0]]) < chunk_rows:
            return
        chunk_rows = max(1, min(4 * row_count, row_count * limits.MAX_BYTES // (4 * size)))


def _make_categorical(codes: pd.Series, labels: dict[Any, str], is_ordinal: bool) -> pd.Categorical:
    """Replace the codes that have a label with it, ordering the categories by code."""
    names = {
        code: labels[code] if labels.get(code, "").strip() else str(code).removesuffix(".0")
        for code in codes.dropna().drop_duplicates().sort_values()
    }
    return pd.Categorical(codes.map(names), list(dict.fromkeys(names.values())), is_ordinal)
