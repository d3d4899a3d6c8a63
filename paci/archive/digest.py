"""The daily digest: written to a folder and, if that is set up, mailed."""

import smtplib
import ssl
from datetime import date
from email.message import EmailMessage
from pathlib import Path

from paci.archive.database import Archive
from paci.archive.health import check_sources
from paci.archive.queries import select_rows
from paci.settings import Mail

_SECTIONS = {
    "New flags, not yet reviewed": """
        SELECT patient_id, eye, status, reason FROM eye_status
        WHERE status IN ('possible', 'progressing') AND review IS NULL
        ORDER BY status DESC, patient_id, eye""",
    "Overdue patients": """
        SELECT patient_id, due_date, reason FROM follow_up WHERE days_overdue > 0
        ORDER BY due_date DESC, patient_id""",
    "Held or rejected files": """
        SELECT path, state, reason FROM file_status WHERE state IN ('held', 'rejected')
        ORDER BY path""",
}


def publish(archive: Archive) -> Path:
    settings = archive.settings
    with archive.read() as connection:
        sections = {
            title: ["  ".join(map(str, row.values())) for row in select_rows(connection, query)]
            for title, query in _SECTIONS.items()
        }
        sources = check_sources(connection, settings)
    sections["Silent or unreachable devices"] = [
        f"{s.name}  {s.problem}" for s in sources if s.problem
    ]

    counts = "".join(f"{title}: {len(lines)}\n" for title, lines in sections.items())
    details = "".join(
        f"\n{title}\n" + "".join(f"  {line}\n" for line in lines)
        for title, lines in sections.items()
        if lines
    )
    path = settings.home / settings.schedule.digest_folder / f"{date.today()}.txt"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    path.write_text(counts + details, encoding="utf-8")
    if settings.mail:
        _send(settings.mail, counts + details if settings.mail.details else counts)
    return path


def _send(mail: Mail, body: str) -> None:
    message = EmailMessage()
    message["Subject"] = f"paci digest for {date.today()}"
    message["From"], message["To"] = mail.sender, ", ".join(mail.to)
    message.set_content(body)
    with smtplib.SMTP(mail.host, mail.port, local_hostname="paci", timeout=30) as server:
        if mail.starttls:
            server.starttls(context=ssl.create_default_context())
        if mail.username:
            server.login(mail.username, mail.password or "")
        server.send_message(message)
