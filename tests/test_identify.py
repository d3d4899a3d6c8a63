from datetime import date
from pathlib import Path

import pytest

from paci.exam import Identity
from paci.identify import identify
from paci.settings import Source

MARCH_31 = date(2024, 3, 31)


def identified(path, labels=None, **rules):
    return identify(path, labels or {}, Source(path=Path("exports"), **rules))


@pytest.mark.parametrize(
    "path",
    [
        "007/2024-03-31_OS.txt",
        "007/2024_3_31_l_2.TXT",
        "007/20240331/Left eye.txt",
        "007/le/2024.03.31 retake.txt",
        "007_31-03-2024_os.txt",
        "007/03-31-2024_OS",
        "007/31032024_OS1.txt",
        "007/31 Mar 2024_OS.txt",
        "007/March 31, 2024_OS.txt",
    ],
)
def test_default_layouts(path):
    assert identified(path) == (Identity("007", "OS", MARCH_31), None)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("scan.txt", "no patient and no eye and no date"),
        ("P1/2024-03-31.txt", "no eye"),
        ("P1/2024-03-31_retake.txt", "no eye"),
        ("P1/2024-03-31_re-scan.txt", "no eye"),
        ("P1/2024-03-31_OD_or_OS.txt", "eye is in dispute"),
        ("P1/OD/2024-03-31_OS.txt", "eye is in dispute"),
        ("P1/2024-03-31_L.Smith.txt", "no eye"),
        ("P1_19990101_OD_20240331.txt", "date is in dispute"),
        ("New folder (2)/2024-03-31_OD.txt", "no patient"),
        ("P1 - Copy/2024-03-31_OD.txt", "no patient"),
        ("P1/01-02-2024_OD.txt", "day-first or month-first"),
        ("P1/31-03-24_OD.txt", "four-digit year"),
        ("P1/2024-02-30_OD.txt", "not a date"),
        ("P1/2099-01-01_OD.txt", "cannot be the date of a scan"),
        *((f"{folder}/2024-03-31_OD.txt", "no patient") for folder in ("2024", "2024-03", "OD")),
        *((f"{folder}/2024-03-31_OD.txt", "no patient") for folder in ("01-02-2024", "May 2024")),
    ],
)
def test_nothing_is_guessed(path, cause):
    assert cause in identified(path)[1]


@pytest.mark.parametrize(("order", "month"), [("day-first", 2), ("month-first", 1)])
def test_date_order(order, month):
    assert identified("P1/01-02-2024_OD.txt", date_order=order)[0].visit_date.month == month


def test_the_cso_flag_counts_only_once_it_is_explained():
    flag = {"occhio": "False"}
    assert "set cso_true_eye" in identified("P1/2024-03-31.txt", flag)[1]
    assert identified("P1/2024-03-31.txt", flag, cso_true_eye="OD")[0].eye == "OS"
    assert identified("P1/2024-03-31_OD.txt", flag)[1] is None
    for path in ("P1/2024-03-31_OD.txt", "P1/2024-03-31 scan of OD.txt"):
        assert (
            "content says OS and the path says OD" in identified(path, flag, cso_true_eye="OD")[1]
        )


def test_header_text_counts_only_through_a_pattern():
    labels, pattern = {"paziente": "Rossi, ID 12"}, r"ID (?P<patient>\d+)"
    assert identified("13/2024-03-31_OD.txt", labels)[1] is None
    assert "in dispute" in identified("13/2024-03-31_OD.txt", labels, paziente_pattern=pattern)[1]
    found = identified(
        "2024-03-31 R.txt", labels, paziente_pattern=pattern, layouts=["{date} {eye}*"]
    )
    assert found == (Identity("12", "OD", MARCH_31), None)
