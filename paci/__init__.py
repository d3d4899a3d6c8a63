"""Keratoconus indices and progression from corneal topographers' exports."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from paci.errors import PaciError

if TYPE_CHECKING:
    from paci.analysis import analyze
    from paci.following import evolution
    from paci.formats import read
    from paci.formats.table import write_table
    from paci.indices.placido import placido_indices
    from paci.reports.map_figures import plot_difference, plot_map
    from paci.reports.placido_figures import plot_evolution, plot_exam, plot_summary
    from paci.simulate.mires import simulate_mires

__all__ = [
    "PaciError",
    "analyze",
    "evolution",
    "placido_indices",
    "plot_difference",
    "plot_evolution",
    "plot_exam",
    "plot_map",
    "plot_summary",
    "read",
    "simulate_mires",
    "write_table",
]

# Loaded on first use, so that a command pays only for the libraries that it needs.
_MODULES = {
    "analyze": "paci.analysis",
    "evolution": "paci.following",
    "placido_indices": "paci.indices.placido",
    "plot_difference": "paci.reports.map_figures",
    "plot_evolution": "paci.reports.placido_figures",
    "plot_exam": "paci.reports.placido_figures",
    "plot_map": "paci.reports.map_figures",
    "plot_summary": "paci.reports.placido_figures",
    "read": "paci.formats",
    "simulate_mires": "paci.simulate.mires",
    "write_table": "paci.formats.table",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'paci' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
