"""A throwaway PostgreSQL server on loopback, from the installed binaries."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from uuid import uuid4


def find_binaries():
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].parent if found else None


class Postgres:
    def __init__(self, binaries):
        self.binaries, self.folder = binaries, Path(tempfile.mkdtemp(prefix="paci-postgres-"))
        # The server refuses to run as root.
        self.user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def __enter__(self):
        self._call("initdb", "-U", "paci", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k ''"
        self._call("pg_ctl", "start", "-w", "-l", "log", "-o", options)

    def stop(self):
        self._call("pg_ctl", "stop", "-m", "immediate")

    def new_database(self):
        import psycopg

        name = f"test_{uuid4().hex}"
        with psycopg.connect(
            f"postgresql://paci@127.0.0.1:{self.port}/postgres", autocommit=True
        ) as db:
            db.execute(f"CREATE DATABASE {name}")
        return f"postgresql+psycopg://paci@127.0.0.1:{self.port}/{name}"

    def _call(self, program, *arguments):
        command = [self.binaries / program, *arguments, "-D", "data"]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, capture_output=True)
