"""The public interface: exports, signatures, docstrings and the validation of options."""

import ast
import doctest
import inspect
import re
from dataclasses import fields

import pytest

import splitlab
from splitlab.core.analysis.options import MODELS, ModelOptions
from splitlab.core.metrics.registry import METRICS
from splitlab.core.preprocessing.options import DatasetOptions
from tests.helpers import ROOT, make_mixed_frame

FUNCTIONS = [name for name in splitlab.__all__ if name.islower()]
ANALYSES = ["compare", "compare_trees", "depth_curves", "evidence", "imbalance", "levers"]
ANALYSES += ["rank_features", "timing"]
DEFAULTS = {field.name: field.default for field in fields(DatasetOptions) + fields(ModelOptions)}


def list_documented_parameters(docstring):
    section = docstring.partition("\nParameters\n----------\n")[2].partition("\nReturns\n")[0]
    entries = re.findall(r"^(\w[\w, ]*) : .+\n    \S", section, re.MULTILINE)
    return [name for entry in entries for name in entry.split(", ")]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_parameter_is_documented(name):
    function = getattr(splitlab, name)
    expected = list(inspect.signature(function).parameters)
    assert list_documented_parameters(inspect.getdoc(function)) == expected


def test_source_docstring_of_compare_lists_every_option_and_choice():
    [definition] = ast.parse(inspect.getsource(splitlab.compare)).body
    docstring = ast.get_docstring(definition)
    assert set(list_documented_parameters(docstring)) == {"frame", "target", "test", *DEFAULTS}
    assert all(f'"{choice}"' in docstring for choice in (*METRICS, *MODELS))
    for name, default in DEFAULTS.items():
        if default not in (None, ()):
            expected = f"default {default!r}".replace("'", '"')
            assert re.search(rf"^{name} : .*, {re.escape(expected)}$", docstring, re.MULTILINE)


@pytest.mark.parametrize("name", ANALYSES)
def test_signature_lists_exactly_the_accepted_options(name):
    function = getattr(splitlab, name)
    parameters = inspect.signature(function).parameters
    for option, default in DEFAULTS.items():
        with pytest.raises(splitlab.SplitlabError) as raised:
            function(make_mixed_frame(), "no such column", **{option: default})
        is_accepted = "no effect on this function" not in str(raised.value)
        assert is_accepted == (option in parameters)
        assert not is_accepted or parameters[option].default == default


@pytest.mark.parametrize("name", splitlab.__all__)
def test_docstring_examples_run(name):
    docstring = inspect.getdoc(getattr(splitlab, name))
    examples = doctest.DocTestParser().get_doctest(docstring, {"splitlab": splitlab}, name, None, 0)
    assert doctest.DocTestRunner().run(examples).failed == 0


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("depth_curves", {"max_depth": 2}, "max_depth=2 has no effect"),
        ("depth_curves", {"margin": 0.1}, "margin=0.1 has no effect"),
        ("rank_features", {"folds": 3}, "folds=3 has no effect"),
        ("evidence", {"seed": 1}, "seed=1 has no effect"),
        ("compare", {"n_estimators": 5}, "n_estimators=5 has no effect on a single tree"),
        ("compare", {"fold": 3}, "no option “fold”. Did you mean “folds”?"),
        ("depth_curves", {"depths": []}, "depths=[] is invalid"),
    ],
)
def test_ineffective_or_unknown_option_is_rejected(name, options, message):
    with pytest.raises(splitlab.SplitlabError, match=re.escape(message)):
        getattr(splitlab, name)(make_mixed_frame(), "y", **options)


def test_static_exports_equal_runtime_exports():
    nodes = list(ast.walk(ast.parse((ROOT / "__init__.py").read_text("utf-8"))))
    static_names = {node.asname for node in nodes if isinstance(node, ast.alias) and node.asname}
    assert static_names | {"script"} == set(splitlab.__all__) <= set(dir(splitlab))


def test_api_imports_without_docstrings():
    # Only this module is compiled as under `python -OO`, which would recompile every library.
    path = ROOT / "core/api.py"
    exec(
        compile(path.read_text("utf-8"), path, "exec", optimize=2), {"__package__": "splitlab.core"}
    )


def test_no_private_scikit_learn_module_is_imported():
    imported = [
        f"{getattr(node, 'module', '')}.{alias.name}"
        for path in (ROOT / "core").rglob("*.py")
        if "sklearn" in (source := path.read_text("utf-8"))
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]
    from_sklearn = [name for name in imported if "sklearn" in name]
    assert from_sklearn and [name for name in from_sklearn if "._" in name] == []
