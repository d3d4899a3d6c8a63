import pytest

import paci
from paci.errors import UnreadableFile
from support import HEADER_LINES, exam_of, export, hide, with_lines

CLEAN = export()


def indices(content, rings=15):
    return paci.placido_indices(exam_of(content), rings).as_dict()


def test_the_header_is_read():
    exam = exam_of(
        export(0, flat_d=42.0, steep_d=45.0, asphericity=0.0).replace(b"e :", b"e : R 7", 1)
    )
    assert (exam.device_k1_d, exam.device_k2_d) == pytest.approx((42, 45), abs=0.03)
    assert exam.labels == {"paziente": "R 7", "occhio": "True"}


def test_cut_off_after_3000_lines():
    with pytest.raises(UnreadableFile, match=r"cut off: it has 2,991 values.*need 12,288"):
        exam_of(b"".join(CLEAN.splitlines(keepends=True)[:3000]))


def test_cut_off_inside_the_last_value():
    with pytest.raises(UnreadableFile, match="inside its last value"):
        exam_of(CLEAN[:-12])


def test_a_blank_line_among_the_numbers():
    assert indices(with_lines(CLEAN, lambda lines: lines.insert(700, b""))) == indices(CLEAN)


@pytest.mark.parametrize("end", [b"\n", b"\r", b"\r\r\n", b" \r\n \r\n\t", b'"\r\n"'])
def test_any_line_ending_padding_or_quoting(end):
    lines = CLEAN.split(b"\r\n")
    changed = b"\r\n".join([*lines[:100], end.join(lines[100:-2]), *lines[-2:]])
    assert exam_of(changed).id == exam_of(CLEAN).id


def test_two_numbers_on_a_line_are_not_read_as_two_lines():
    def join(lines):
        lines[500:502] = [b"\t".join(lines[500:502])]

    with pytest.raises(UnreadableFile, match="line 501 holds"):
        exam_of(with_lines(CLEAN, join))


def test_the_last_point_of_ring_10_missing():
    assert indices(hide(CLEAN, 10, [255])) == indices(CLEAN, rings=9)


@pytest.mark.parametrize(
    "note", [b"42", b"1\r\n2\r\n3\r\n4\r\n5", b"K2 = 60,00 D", b"Occhio : False"]
)
def test_a_note_changes_nothing(note):
    exam, clean = exam_of(with_lines(CLEAN, lambda lines: lines.insert(4, note))), exam_of(CLEAN)
    assert (exam.id, exam.labels, exam.device_k2_d) == (clean.id, clean.labels, clean.device_k2_d)


def test_128_semi_meridians():
    assert indices(export(points=128)) == pytest.approx(indices(CLEAN), abs=0.01)


def test_no_header_and_decimal_points():
    bare = exam_of(CLEAN.split(b"\r\n", HEADER_LINES)[-1].replace(b",", b"."))
    assert (bare.id, bare.device_k2_d) == (exam_of(CLEAN).id, None)
    assert bare.surface


def test_minus_1000_is_missing_too():
    assert exam_of(CLEAN.replace(b"\n-1\r", b"\n-1000\r")).id == exam_of(CLEAN).id


def test_other_third_values_give_no_surface():
    assert exam_of(CLEAN.replace(b"Elevazioni", b"Curvature")).surface is None
    positive = CLEAN.split(b"\r\n", HEADER_LINES)[-1].replace(b"-0,", b"7,").replace(b"-1,", b"8,")
    assert exam_of(positive).surface is None


def test_a_fault_is_named_with_its_line():
    with pytest.raises(UnreadableFile, match="line 501 holds 'oops' where a number belongs"):
        exam_of(with_lines(CLEAN, lambda lines: lines.__setitem__(500, b"oops")))
