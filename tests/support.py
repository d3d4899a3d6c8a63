"""Generated exports, an archive with its export folder, and running the command."""

import json
import os
import subprocess
import sys
import time
from datetime import date, timedelta
from functools import cache
from pathlib import Path

import pytest

from paci import formats
from paci.archive import recomputing, sources
from paci.archive.database import Archive
from paci.archive.ledger import correction
from paci.archive.queries import run_sql
from paci.archive.reading import read_files
from paci.archive.storing import store
from paci.archive.workers import LocalPool
from paci.indices.results import measure
from paci.output import plain
from paci.progression.history import Scan
from paci.settings import load_settings
from paci.simulate.cornea import Cornea, cso_export

ROOT = Path(__file__).parents[1]
SAMPLES = Path(os.environ.get("PACI_SAMPLES", ROOT.parent / "shared" / "samples"))
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the real exports are not here")
HEADER_LINES = 9
CLINICAL_VIEWS = (
    *("exam_results", "visit_results", "visit_evidence", "published_rules", "eye_status"),
    *("follow_up", "worklist", "patient_list", "eye_treatments", "flag_decisions"),
    *("eye_lens_wear", "eye_diagnoses", "exam_scores"),
)


def unavailable(what):
    """Skip, except in CI, where nothing may be left out."""
    (pytest.fail if os.environ.get("PACI_TEST_EVERYTHING") else pytest.skip)(what)


@cache
def export(cone_um=30.0, copy=0, *, right_eye=True, lid_mm=3.6, points=256, **shape):
    """A noise-free export. Each `copy` is a distinct measurement of the same cornea."""
    cornea = Cornea(cone_um=cone_um + copy * 1e-6, **shape)
    return cso_export(cornea, right_eye=right_eye, lid_mm=lid_mm, points=points)


def exam_of(content):
    (exam,) = formats.parse(content)
    return exam


def with_lines(content, change):
    """`change` edits the list of lines in place."""
    lines = content.split(b"\r\n")
    change(lines)
    return b"\r\n".join(lines)


def hide(content, ring, points=range(256)):
    """Without some points of a ring, counted from 1."""

    def change(lines):
        first = len(lines) - 1 - 2 * 24 * 256 + (ring - 1) * 256
        for point in points:
            lines[first + point] = lines[first + point + 24 * 256] = b"-1"

    return with_lines(content, change)


def day(visit):
    return date(2022, 1, 10) + timedelta(182 * visit)


def results_of(exam):
    return measure([exam])[0]


def scan_of(content, visit, device="CSO"):
    exam = exam_of(content)
    found = results_of(exam)
    measured = found.values, found.maps, found.ring_fits
    return Scan(exam.id, day(visit), device, *measured, **vars(found.quality))


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def run(*arguments, code=0, **options):
    command = [sys.executable, "-m", "paci", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=200, **options)
    assert code is None or done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


class Clinic:
    """An archive and an export folder, for tests to act on."""

    def __init__(self, folder, database_url=None):
        self.home, self.exports, self.url = folder / "home", folder / "exports", database_url
        self.home.mkdir(parents=True)
        self.exports.mkdir()
        self.archive = None
        self.configure()

    def configure(self, text=""):
        url = f"database_url = '{self.url}'\n" if self.url else ""
        (self.home / "paci.toml").write_text(url + text)
        self.close()
        self.archive = Archive.open(load_settings(self.home))

    def configure_source(self, text):
        self.configure(f"[[source]]\npath = '{self.exports}'\n{text}")

    def close(self):
        if self.archive:
            self.archive.engine.dispose()

    def put(self, name, content):
        path = self.exports / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    def put_series(self, patient_id, eye, cones_um, **options):
        salt = sum(map(ord, patient_id + eye)) * 100
        for visit, cone_um in enumerate(cones_um):
            self.put(
                f"{patient_id}/{day(visit)}_{eye}.txt", export(cone_um, salt + visit, **options)
            )

    def ingest(self, folder=None):
        """As `paci ingest`, in this process and with no wait for unfinished files."""
        folder = folder or self.exports
        source_id = sources.register(self.archive, self.archive.settings.source_at(folder))
        changed = sources.sweep(self.archive, source_id, folder).changed
        return store(self.archive, read_files(changed))

    def recompute(self):
        with LocalPool(1) as pool:
            file_ids = recomputing.stored_files(self.archive)
            return recomputing.recompute(self.archive, "tester", file_ids, pool)

    def correct(self, action, *arguments, **options):
        with correction(self.archive, "tester", action.__name__) as ledger:
            action(ledger, *arguments, **options)
        return ledger.audit_id

    def rows(self, query):
        with run_sql(self.archive, query) as (_, rows):
            return [tuple(map(plain, row)) for row in rows]

    def column(self, query):
        return [value for (value,) in self.rows(query)]

    def states(self):
        found = self.rows("SELECT path, state FROM file_status")
        return {Path(path).relative_to(self.exports).as_posix(): state for path, state in found}

    def reason(self, name):
        return dict(self.rows("SELECT path, reason FROM file_status"))[str(self.exports / name)]

    def statuses(self, patient_id="P1", eye="OD"):
        where = f"patient_id = '{patient_id}' AND eye = '{eye}'"
        return self.column(f"SELECT status FROM visit_results WHERE {where} ORDER BY visit_date")

    def views(self):
        return {
            view: sorted(self.rows(f"SELECT * FROM {view}"), key=str) for view in CLINICAL_VIEWS
        }

    def run(self, *arguments, **options):
        return run(*arguments, "--home", self.home, **options)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--format", "json", **options).stdout)
