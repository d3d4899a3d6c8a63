"""`paci serve` as a real process."""

import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from support import wait_for


class Running:
    def __init__(self, clinic, *arguments):
        self.clinic, self.log = clinic, []
        self.faults = clinic.home.parent / "faults"
        self.faults.mkdir(exist_ok=True)
        injected = {"PYTHONPATH": str(Path(__file__).parent / "faults")}
        self.process = psutil.Popen(
            [
                sys.executable,
                "-m",
                "paci",
                "serve",
                clinic.exports,
                "--home",
                clinic.home,
                *arguments,
            ],
            env=os.environ | injected | {"PACI_TEST_FAULTS": str(self.faults)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        threading.Thread(target=self.log.extend, args=[self.process.stdout], daemon=True).start()

    def __enter__(self):
        try:
            wait_for(lambda: self.has_logged("Ready") or self.process.poll() is not None, 150)
            assert self.process.poll() is None, self.log
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        print("".join(self.log))
        with suppress(psutil.NoSuchProcess):
            self.end(self.process.kill)

    def has_logged(self, text):
        return any(text in line for line in self.log)

    def logged_address(self, after):
        return re.search(rf"{after}: (http\S+)", "".join(self.log))[1]

    def end(self, how):
        """Returns the exit code, once every process of the service has ended."""
        children = self.process.children(recursive=True)
        how()
        code = self.process.wait(60)
        if code == 0:  # a clean stop leaves nothing, even for a moment
            assert not any(child.is_running() for child in children)
        wait_for(lambda: not any(map(_is_alive, children)), 20)
        return code

    def expect(self, name, state, seconds=90):
        wait_for(lambda: self.clinic.states().get(name) == state, seconds)

    @contextmanager
    def fault(self, name):
        (self.faults / name).touch()
        yield
        (self.faults / name).unlink()

    def prefect_server(self):
        return next(p for p in self.process.children() if "server_process" in " ".join(p.cmdline()))

    def prefect(self):
        environment = self.prefect_server().environ()
        auth = tuple(environment["PREFECT_API_AUTH_STRING"].split(":"))
        return httpx.Client(
            base_url=environment["PREFECT_API_URL"], auth=auth, trust_env=False, timeout=30
        )

    def ask_prefect(self, path, body):
        with self.prefect() as api:
            return api.post(path, json=body).raise_for_status().json()

    def flow_runs(self, flow, *states):
        wanted = {
            "flows": {"name": {"any_": [flow]}},
            "flow_runs": {"state": {"type": {"any_": states}}},
        }
        return self.ask_prefect("/flow_runs/filter", wanted)

    def run_every_deployment(self):
        for deployment in self.ask_prefect("/deployments/filter", {}):
            self.ask_prefect(f"/deployments/{deployment['id']}/create_flow_run", {})


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
