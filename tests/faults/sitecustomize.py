"""Loaded by every process of a service under test: the faults that a local disk cannot have.

Files in the folder PACI_TEST_FAULTS switch them on. Every address that a process looks up or
connects to is written to `addresses` there.
"""

import errno
import os
import sys

FOLDER = os.environ["PACI_TEST_FAULTS"]


def _is_on(fault, path):
    return "exports" in str(path) and os.path.exists(os.path.join(FOLDER, fault))


def _hook(event, arguments):
    if event == "open" and "kills-its-reader" in str(arguments[0]):
        os._exit(9)
    if event == "open" and _is_on("busy", arguments[0]):
        raise OSError(errno.EBUSY, os.strerror(errno.EBUSY), arguments[0])
    if event == "os.scandir" and _is_on("unlistable", arguments[0]):
        raise OSError(errno.EIO, os.strerror(errno.EIO), arguments[0])
    if event in ("socket.connect", "socket.sendto", "socket.bind"):
        _note(arguments[1][0] if isinstance(arguments[1], tuple) else "unix")
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        _note(arguments[0])


def _note(host):
    try:
        with open(os.path.join(FOLDER, "addresses"), "a") as file:
            print(host.decode() if isinstance(host, bytes) else host, file=file)
    except OSError:  # while a test has filled the disk
        pass


sys.addaudithook(_hook)
