"""The Prefect flows, the watcher and the service. Only this package imports Prefect."""

from .commands import prefect_for_a_command, run_on_cluster, run_steps
from .service import Service

__all__ = ["Service", "prefect_for_a_command", "run_on_cluster", "run_steps"]
