"""What may be said of a fault. An error's own text can hold a path, and so a patient's name."""

import os

from sqlalchemy.exc import DBAPIError

from paci.errors import ServiceError


class StepFailed(Exception):
    """The only error that leaves a task, since Prefect keeps what it is shown."""


def harmless(error: BaseException) -> str:
    if isinstance(error, StepFailed | ServiceError):
        return str(error)
    if isinstance(error, DBAPIError):
        return (
            f"database error ({getattr(error.orig, 'sqlite_errorname', type(error.orig).__name__)})"
        )
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    return type(error).__name__
