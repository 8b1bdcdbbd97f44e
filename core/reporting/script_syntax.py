"""Values, estimators and splitters as source code. User data enters a script only through here."""

import inspect
import math
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..utils.validation import SplitlabError

MAX_LINE_LENGTH = 100
# A statement may be indented once after it is formatted.
_MAX_STATEMENT_LENGTH = 96


class Expression(str):
    """Source code, which is written without quotes."""


def format_literal(value: Any) -> str:
    """Return the code of a built-in value, on one line."""
    return ObjectWriter().convert(value, "frame").format_line()


def make_assignment(variable: str, value: Any) -> str:
    return ObjectWriter().format_statement(f"{variable} = ", value, "frame")


def format_call(function: str, /, *args: str, **keywords: Any) -> str:
    """Return a call with the expressions `args` and the built-in values `keywords`."""
    return (
        ObjectWriter().make_call(function, map(Expression, args), keywords, "frame").format_lines()
    )


@dataclass(frozen=True)
class _Node:
    """Code as `opening`, comma-separated `items` and `closing`. An atom has only an `opening`."""

    opening: str
    items: tuple["_Node", ...] = ()
    closing: str = ""

    def add_affixes(self, prefix: str, suffix: str = "") -> "_Node":
        return _Node(prefix + self.opening, self.items, self.closing + suffix)

    def format_line(self) -> str:
        items = ", ".join(item.format_line() for item in self.items)
        is_single_tuple = len(self.items) == 1 and self.opening[-2:].lstrip(" =") == "("
        return f"{self.opening}{items}{',' * is_single_tuple}{self.closing}"

    def format_lines(self, indent: str = "") -> str:
        """Break a line that is too long. A collection of atoms fills its lines."""
        line, inner = indent + self.format_line(), f"{indent}    "
        if len(line) <= _MAX_STATEMENT_LENGTH or not self.items:
            return line
        items = [item.add_affixes("", ",") for item in self.items]
        lines = [item.format_lines(inner) for item in items]
        is_collection = self.opening[-1] != "(" and not any(item.items for item in items)
        joined = inner + " ".join(item.format_line() for item in items)
        if is_collection or len(joined) <= _MAX_STATEMENT_LENGTH:
            lines = lines[:1]
            for text in (item.format_line() for item in items[1:]):
                if len(lines[-1]) + len(text) < _MAX_STATEMENT_LENGTH:
                    lines[-1] += f" {text}"
                else:
                    lines.append(inner + text)
        return "\n".join([indent + self.opening, *lines, indent + self.closing])


@dataclass
class ObjectWriter:
    """Writes objects as constructor calls, and collects their `imports` as (module, name) pairs."""

    imports: set[tuple[str, str]] = field(default_factory=set)
    _modules_by_name: dict[str, str] = field(default_factory=dict)

    def format_statement(self, prefix: str, value: Any, parameter: str) -> str:
        """Return `prefix` followed by the code of `value`, which is the option `parameter`."""
        return self.convert(value, parameter).add_affixes(prefix).format_lines()

    def convert(self, value: Any, path: str) -> _Node:
        """Return the code of `value`. An error names `path`, the objects that lead to it."""
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, Expression):
            return _Node(value)
        if isinstance(value, str) and '"' not in value:
            return _Node(f'"{repr(str(value))[1:-1]}"')
        if isinstance(value, float) and not math.isfinite(value):
            return _Node(f'float("{value}")')
        if value is None or isinstance(value, str | int | float | range | slice):
            return _Node(repr(value))
        if isinstance(value, Mapping):
            keys = (f"{self.convert(key, path).format_line()}: " for key in value)
            items = (self.convert(item, path) for item in value.values())
            return _Node("{", tuple(map(_Node.add_affixes, items, keys)), "}")
        if isinstance(value, list | tuple | pd.Index):
            opening, closing = "()" if isinstance(value, tuple) else "[]"
            return _Node(opening, tuple(self.convert(item, path) for item in value), closing)
        if isinstance(value, np.ndarray):
            return self.make_call(np.array, [value.tolist()], {}, path)
        if isinstance(value, set | frozenset):
            return self.make_call(type(value), [sorted(value, key=repr)], {}, path)
        if isinstance(value, pd.CategoricalDtype):
            keywords = {"ordered": value.ordered}
            return self.make_call("pd.CategoricalDtype", [value.categories], keywords, path)
        if isinstance(value, np.dtype):
            return self.convert(value.name, path)
        if isinstance(value, partial):
            return self.make_call(partial, [value.func, *value.args], value.keywords, path)
        if hasattr(value, "rvs") and hasattr(value, "dist"):  # a frozen distribution of SciPy's
            name = self._add_import("scipy.stats", value.dist.name)
            return self.make_call(name, value.args, value.kwds, path)
        if hasattr(value, "__name__"):
            return _Node(self._import_object(value, path))
        return self._convert_instance(value, path)

    def _convert_instance(self, value: Any, path: str) -> _Node:
        """Rebuild an object that stores its constructor's arguments under their own names."""
        from sklearn.frozen import FrozenEstimator

        name = self._import_object(type(value), path)
        if not hasattr(value, "__dict__") or isinstance(value, FrozenEstimator):
            raise _make_error(path, f"the state of a {name}")
        # The repeated splitters keep `n_splits` in `cvargs`.
        state = getattr(value, "cvargs", {}) | vars(value)
        state = value.get_params(deep=False) if hasattr(value, "get_params") else state
        parameters = inspect.signature(type(value)).parameters
        args, keywords = [], {}
        for key, parameter in parameters.items():
            if key not in state:
                raise _make_error(path, f"a {name}, which does not store its argument {key}")
            if repr(state[key]) == repr(parameter.default) and key != "n_splits":
                continue
            is_required = parameter.default is parameter.empty
            if is_required and parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                args.append(state[key])
            else:
                keywords[key] = state[key]
        call = self.make_call(name, args, keywords, path)
        # `set_output` has no getter.
        if container := getattr(value, "_sklearn_output_config", {}).get("transform"):
            return call.add_affixes("", f".set_output(transform={format_literal(container)})")
        return call

    def make_call(
        self, function: Any, args: Iterable[Any], keywords: Mapping[str, Any], path: str
    ) -> _Node:
        name = function if isinstance(function, str) else self._import_object(function, path)
        items = [self.convert(arg, f"{path} > {name}") for arg in args]
        items += [
            self.convert(value, f"{path} > {name}").add_affixes(f"{key}=")
            for key, value in keywords.items()
        ]
        return _Node(f"{name}(", tuple(items), ")")

    def _import_object(self, value: Any, path: str) -> str:
        """Import a class or function from the shortest, so public, module that has it."""
        name, parts = value.__name__, (getattr(value, "__module__", None) or "numpy").split(".")
        modules = (".".join(parts[:count]) for count in range(1, len(parts) + 1))
        module = next((module for module in modules if _is_member(module, value)), "__main__")
        if module == "__main__" or name.startswith("_"):
            raise _make_error(path, f"{name}, which cannot be imported")
        for enabler in list(sys.modules):
            if enabler.startswith("sklearn.experimental.") and _is_member(enabler, value):
                self.imports.add(("sklearn.experimental", enabler.rpartition(".")[2]))
        return str(name) if module == "builtins" else self._add_import(module, name)

    def _add_import(self, module: str, name: str) -> str:
        if self._modules_by_name.setdefault(name, module) == module:
            self.imports.add((module, name))
            return name
        # Both scikit-learn and imbalanced-learn have a Pipeline.
        alias = f"{module.partition('.')[0].title()}{name}"
        self.imports.add((module, f"{name} as {alias}"))
        return alias


def format_imports(module: str, names: Iterable[str]) -> list[str]:
    """Return the lines that import `names`, in the order and layout of ruff's isort rules."""
    ordered = sorted(names, key=lambda name: (not name.isupper(), name[0].islower(), name.lower()))
    plain = [name for name in ordered if " as " not in name]
    groups = [plain] * bool(plain) + [[name] for name in ordered if name not in plain]
    lines = []
    for group in sorted(groups, key=lambda group: ordered.index(group[0])):
        line = f"from {module} import {', '.join(group)}"
        if len(line) > MAX_LINE_LENGTH:
            line = f"from {module} import (\n" + "".join(f"    {name},\n" for name in group) + ")"
        lines.append(line + "  # noqa: F401" * (module == "sklearn.experimental"))
    return lines


def _is_member(module: str, value: Any) -> bool:
    return getattr(sys.modules.get(module), "__dict__", {}).get(value.__name__) is value


def _make_error(path: str, cause: str) -> SplitlabError:
    return SplitlabError(
        f"The script cannot be written: {path} holds {cause}. Replace it by a class or function "
        "of an importable module, or save verdict.pipeline instead."
    )
