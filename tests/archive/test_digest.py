import socket
from datetime import timedelta

import pytest
from aiosmtpd.controller import Controller

from paci.archive import digest, health, rows, sources, tables
from support import export


@pytest.fixture
def mailbox():
    class Keeper(list):
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            self.append(envelope.content.decode())
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = Controller(Keeper(), hostname="127.0.0.1", port=port, server_hostname="test")
    server.start()
    yield server
    server.stop()


def test_the_digest_is_written_in_full_and_mailed_as_counts(clinic, mailbox):
    mail = f"host = '127.0.0.1'\nport = {mailbox.port}\nsender = 'a@x.test'\nto = ['b@x.test']"
    clinic.configure(f"[mail]\n{mail}\nstarttls = false")
    clinic.put_series("Zebedee", "OD", [30, 40, 50])
    clinic.put("stray.txt", export())
    clinic.ingest()
    source_id = sources.register(clinic.archive, clinic.archive.settings.source_at(clinic.exports))
    health.begin_serving(clinic.archive, [source_id])
    with clinic.archive.write() as connection:
        connection.execute(tables.files.update().values(seen_at=rows.now() - timedelta(9)))

    written = digest.publish(clinic.archive).read_text()
    assert all(text in written for text in ("Zebedee  OD  progressing", "stray.txt", "for 9 days"))
    (message,) = mailbox.handler
    assert message.count(": 1\r\n") == 4
    assert "Zebedee" not in message
    assert "stray" not in message


def test_daily_jobs_that_were_missed_are_run_and_reported(clinic):
    assert health.begin_serving(clinic.archive, []) == []
    with clinic.archive.write() as connection:
        long_ago = {"job": "backup", "finished_at": rows.now() - timedelta(3)}
        rows.insert(connection, tables.job_runs, [long_ago])
    assert health.begin_serving(clinic.archive, []) == ["backup"]
    assert {c.name: c.problem for c in health.check(clinic.archive)}["backup"] == "overdue"
