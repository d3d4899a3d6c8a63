"""Keratoconus indices and progression from corneal topographers' exports."""

from typing import TYPE_CHECKING

from paci.errors import PaciError
from paci.lazy import loader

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

__getattr__ = loader(
    __name__,
    {
        "analysis": "analyze",
        "following": "evolution",
        "formats": "read",
        "formats.table": "write_table",
        "indices.placido": "placido_indices",
        "reports.map_figures": "plot_difference plot_map",
        "reports.placido_figures": "plot_evolution plot_exam plot_summary",
        "simulate.mires": "simulate_mires",
    },
)


def __dir__() -> list[str]:
    return __all__
