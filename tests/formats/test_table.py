import numpy as np
import pytest

import paci
from paci.errors import UnreadableFile
from support import exam_of, export

ROWS = paci.simulate_mires(6, 16, displacement_mm=0.3, noise=0.1).table()


def text(header, row):
    return "\n".join([*header, *(row(repr(x), repr(y), int(k)) for x, y, k in ROWS.tolist())])


def comma(number):
    return number.replace(".", ",")


@pytest.mark.parametrize(
    "written",
    [
        text([], lambda x, y, k: f"{x},{y},{k}"),
        text([], lambda x, y, k: f"  {x}   {y} {k}"),
        text(["Mires of 3 May", "", "X\tY\tRing Index"], lambda x, y, k: f"{x}\t{y}\t{k}.0"),
        text(["sep=;", "x;y;ring"], lambda x, y, k: f"{comma(x)};{comma(y)};{k}") + "\n;;\n;;",
        text([], lambda x, y, k: f"{comma(x)};{comma(y)};{k};"),
        text(['"x","y","ring index"'], lambda x, y, k: f'"{comma(x)}","{comma(y)}","{k}"'),
        text(['"x" "y" "ring index"'], lambda x, y, k: f"{x} {y} {k}"),
        text(["ring index, note, y, x"], lambda x, y, k: f"{k}, ok, {y}, {x}"),
    ],
    ids=range(8),
)
def test_tables_as_people_save_them(written):
    assert np.array_equal(exam_of(written.encode()).rings.table(), ROWS)


def test_a_written_table_gives_the_exports_indices(tmp_path):
    exam = exam_of(export())
    paci.write_table(exam, tmp_path / "table.txt")
    written = paci.read(tmp_path / "table.txt")
    assert paci.placido_indices(written).as_dict() == paci.placido_indices(exam).as_dict()


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (text(["rings = 7"], lambda x, y, k: f"{x},{y},{k}"), "says rings = 7, not 6"),
        (text([], lambda x, y, k: f"{x},{y},{k - 1}"), "must run 1, 2, 3"),
        (text([], lambda x, y, k: f"{float(x) * 1000},{y},{k}"), "must be in mm"),
        ("x,y,ring index\n\n", "no rows"),
    ],
    ids=range(4),
)
def test_faults_are_named(written, cause):
    with pytest.raises(UnreadableFile, match=cause):
        exam_of(written.encode())
