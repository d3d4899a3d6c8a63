"""The child process that is the Prefect server. Its argument is the port.

It runs until its standard input closes, which happens however the service ends.
"""

import os
import signal
import sys
import threading
import traceback
from typing import Any

from paci.memory import freeze_libraries, share_one_heap


def _queue_transactions() -> None:
    """Take SQLite's write lock at the start of each transaction, so that they wait their turn.

    Prefect takes it midway. SQLite refuses that after another's write, and the request gets a 503.
    """
    from prefect.server.database.configurations import AioSqliteConfiguration

    begin = AioSqliteConfiguration.begin_transaction
    AioSqliteConfiguration.begin_transaction = (  # type: ignore[method-assign]
        lambda self, session, with_for_update=False: begin(self, session, True)
    )


def _limit_caches() -> None:
    """Prefect lets each connection cache 80 MB, so the server would grow with its history."""
    from prefect.server.database.configurations import AioSqliteConfiguration

    set_up = AioSqliteConfiguration.setup_sqlite

    def with_a_small_cache(self: AioSqliteConfiguration, conn: Any, record: Any) -> None:
        set_up(self, conn, record)
        conn.cursor().execute("PRAGMA cache_size = -1000")

    AioSqliteConfiguration.setup_sqlite = with_a_small_cache  # type: ignore[method-assign]


def _serve(port: int) -> None:
    try:
        import uvicorn
        from prefect.server.api.server import create_app

        _queue_transactions()
        _limit_caches()
        app = create_app(final=True)
        freeze_libraries()
        uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning")
    except BaseException:
        traceback.print_exc()
    os._exit(1)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the service, which stops in order
    os.umask(0o077)
    share_one_heap()
    threading.Thread(target=_serve, args=(int(sys.argv[1]),), daemon=True).start()
    os.read(0, 1)
    os._exit(0)
