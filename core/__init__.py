"""Splitlab's engine, and the import hook that lets pickles from version 0.3.2 load."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

_LEGACY_MODULES = {
    "splitlab.core.dataset",
    "splitlab.core.dataset.encoding",
    "splitlab.core.dataset.pipeline",
    "splitlab.core.dataset.preparation",
    "splitlab.core.tables",
    "splitlab.core.tables.conversions",
}


class _LegacyModuleImporter:
    """Create _LEGACY_MODULES when pickle imports them. See preprocessing/migration.py."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in _LEGACY_MODULES:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Request the default module object."""

    def exec_module(self, module: ModuleType) -> None:
        from .preprocessing.migration import make_legacy_classes

        vars(module).update(make_legacy_classes())


if __name__ == "splitlab.core":
    sys.meta_path.append(_LegacyModuleImporter())
