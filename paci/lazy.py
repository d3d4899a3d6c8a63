"""Public names that load on first use, so that a command pays only for the libraries it needs."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def loader(package: str, names_by_module: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`."""
    modules = {name: x for x, names in names_by_module.items() for name in names.split()}

    def load(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{modules[name]}"), name)

    return load
