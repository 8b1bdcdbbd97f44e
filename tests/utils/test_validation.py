import numpy as np
import pytest

from splitlab import SplitlabError
from splitlab.core.utils.validation import check_integer, match_name


@pytest.mark.parametrize(
    ("value", "maximum", "message"),
    [
        (1, 100, "folds=1 is invalid: use an integer from 2 to 100."),
        (np.int64(101), 100, "folds=101 is invalid: use an integer from 2 to 100."),
        (2.0, None, "folds=2.0 is invalid: use an integer of at least 2."),
        ("3", None, "folds='3' is invalid: use an integer of at least 2."),
    ],
)
def test_integer_error_names_parameter_value_and_range(value, maximum, message):
    with pytest.raises(SplitlabError) as raised:
        check_integer("folds", value, minimum=2, maximum=maximum)
    assert str(raised.value) == message


@pytest.mark.parametrize(
    ("value", "expected"), [(" PRICE ", "price"), ("Age", "Age"), (("a", "", "b"), "a b")]
)
def test_name_match_ignores_case_and_whitespace(value, expected):
    assert match_name(value, ["price", "age", "Age", "a b"]) == expected


@pytest.mark.parametrize(
    ("value", "remedy"),
    [
        ("pric", "Did you mean “price”?"),
        ("AGE", "Did you mean “age” or “Age”?"),
        ("zzz", "Choose one of “price”, “age”, “Age”."),
    ],
)
def test_name_error_names_parameter_and_candidates(value, remedy):
    with pytest.raises(SplitlabError) as raised:
        match_name(value, ["price", "age", "Age"], parameter="target")
    expected = f"target='{value}' is invalid: there is no column “{value}”. {remedy}"
    assert str(raised.value) == expected
