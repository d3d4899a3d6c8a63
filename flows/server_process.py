"""The child process that is the Prefect server. Its argument is the port.

It runs until its standard input closes, which happens however the service ends.
"""

import os
import signal
import sys
import threading
import traceback


def _queue_transactions() -> None:
    """Take SQLite's write lock at the start of each transaction, so that they wait their turn.

    Prefect takes it midway. SQLite refuses that after another's write, and the request gets a 503.
    """
    from prefect.server.database.configurations import AioSqliteConfiguration

    begin = AioSqliteConfiguration.begin_transaction
    AioSqliteConfiguration.begin_transaction = (  # type: ignore[method-assign]
        lambda self, session, with_for_update=False: begin(self, session, True)
    )


def _serve(port: int) -> None:
    try:
        import uvicorn
        from prefect.server.api.server import create_app

        _queue_transactions()
        uvicorn.run(create_app(final=True), host="127.0.0.1", port=port, log_level="warning")
    except BaseException:
        traceback.print_exc()
    os._exit(1)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the service, which stops in order
    os.umask(0o077)
    threading.Thread(target=_serve, args=(int(sys.argv[1]),), daemon=True).start()
    os.read(0, 1)
    os._exit(0)
