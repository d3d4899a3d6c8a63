import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from paci.archive.workers import LocalPool
from support import wait_for

pytestmark = pytest.mark.skipif(os.name == "nt", reason="it uses POSIX pipes and signals")


SEND_HALF_A_RESULT = """
import gc, multiprocessing.queues, os, struct, time
for found in gc.get_objects():
    if isinstance(found, multiprocessing.queues.SimpleQueue):
        os.write(found._writer.fileno(), struct.pack("!i", 1000) + b"half")
os.mkdir({sent!r})
time.sleep(60)
"""


def test_stopping_does_not_wait_for_a_result_that_was_cut_off(tmp_path):
    pool = LocalPool(1)
    pool.submit(exec, SEND_HALF_A_RESULT.format(sent=str(tmp_path / "sent")))
    wait_for((tmp_path / "sent").exists)
    assert ThreadPoolExecutor().submit(pool.stop).exception(30) is None


def test_ctrl_c_does_not_break_a_process_that_is_starting():
    before = set(psutil.Process().children())
    with LocalPool(1) as pool:
        job = pool.submit(sorted, [2, 1])
        while not job.done():
            for child in set(psutil.Process().children()) - before:
                child.send_signal(signal.SIGINT)
        assert pool.result(job) == [1, 2]
