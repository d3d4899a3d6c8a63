"""The Prefect flows, the watcher and the service. Only this package imports Prefect."""

from .service import Service

__all__ = ["Service"]
