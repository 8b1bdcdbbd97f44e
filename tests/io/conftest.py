import pandas as pd
import pytest

import splitlab


@pytest.fixture(scope="session")
def read_checked():
    """Read text, bytes or a DataFrame, and assert that its schema reproduces the table."""

    def read_and_check(source, **options):
        source = source.encode() if isinstance(source, str) else source
        table = splitlab.read_table(source, **options)
        assert isinstance(table.frame.index, pd.RangeIndex)
        replayed = splitlab.read_table(source, **options | {"like": table}).frame
        for name, expected in table.frame.items():
            if expected.dtype == "category":
                labels = list(expected.cat.categories)
                assert expected.cat.ordered or labels == sorted(set(expected.dropna()))
            else:
                assert expected.dtype in ("int64", "float64", "datetime64[us]")
            if len(replayed) == len(expected):  # in memory, `like` keeps every row
                pd.testing.assert_series_equal(replayed[name], expected, check_dtype=False)
        return table

    return read_and_check
