"""What every reader must do."""

import subprocess
import sys

import mutations
import pytest
from hypothesis import given
from hypothesis import strategies as st

import paci
from paci import formats
from paci.errors import UnreadableFile
from paci.formats import cso, medmont, pentacam, table
from paci.simulate.exports import Sitting, medmont_export, pentacam_files
from support import exam_of, export

EXAMPLES = {
    medmont: medmont_export(Sitting()),
    pentacam: next(iter(pentacam_files(Sitting()).values())),
    cso: export(lid_mm=9, points=64),
    table: table.table_text(paci.simulate_mires(8, 32, displacement_mm=0.2), {}).encode(),
}
each_reader = pytest.mark.parametrize("reader", formats.READERS)


@each_reader
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", " \n", "\n\n", "\n \t\n"])
def test_encoding_and_line_ends_do_not_matter(reader, encoding, line_end):
    clean = exam_of(EXAMPLES[reader])
    text = line_end.join(EXAMPLES[reader].decode().splitlines())
    exam = exam_of((text + line_end).encode(encoding))
    assert (exam.id, exam.labels, exam.device_k2_d) == (clean.id, clean.labels, clean.device_k2_d)
    assert exam.device.startswith(reader.DEVICE)


@each_reader
def test_the_last_line_needs_no_end(reader):
    assert exam_of(EXAMPLES[reader].rstrip()).id == exam_of(EXAMPLES[reader]).id


@each_reader
@given(st.data())
def test_a_cut_off_file_is_never_read(reader, data):
    whole = EXAMPLES[reader]
    with pytest.raises(UnreadableFile):
        formats.parse(whole[: data.draw(st.integers(0, len(whole) - 30))])


@each_reader
@given(st.integers(20, 55), st.booleans())
def test_a_lost_or_doubled_line_is_never_read(reader, line, doubled):
    lines = EXAMPLES[reader].splitlines(keepends=True)
    lines[line] *= 2 * doubled
    with pytest.raises(UnreadableFile, match=r"cut off|miscounted|does not run"):
        formats.parse(b"".join(lines))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        ((b"1\n" + b" " * 2500) * 3 + b"x", "not a known export"),
        (b"Dear colleague,", "not a known export"),
        (bytes(range(256)), "not a known"),
    ],
    ids=range(4),
)
def test_other_files_are_refused(content, cause):
    with pytest.raises(UnreadableFile, match=cause):
        formats.parse(content)


def test_damaged_files_give_a_result_or_a_rejection():
    assert {mutations.outcome(seed) for seed in range(1000)} == {"read", "rejected"}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on data size")
@pytest.mark.parametrize(
    ("start", "size", "cause"),
    [(b"", 2**32, "over the limit of 64 MB"), (b"1\n" * 30_000_000, 60_000_000, "1,000,000 lines")],
    ids=["bytes", "lines"],
)
def test_over_limit_files_are_refused_under_a_memory_cap(tmp_path, start, size, cause):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.write(start)
        file.truncate(size)
    capped = f"ulimit -d 500000; exec '{sys.executable}' -m paci analyze huge.txt"
    done = subprocess.run(["sh", "-c", capped], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert cause in done.stderr
