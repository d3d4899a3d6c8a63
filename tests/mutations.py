"""Seeded damage to generated files. `python tests/mutations.py N` tries N of them."""

import random
import sys
import warnings
from collections import Counter
from functools import cache

from paci.archive.reading import measure_contents
from paci.formats.table import table_text
from paci.simulate.cornea import Cornea, cso_export
from paci.simulate.exports import Sitting, medmont_export, pentacam_files
from paci.simulate.mires import simulate_mires

_WORDS = [
    *(
        b"",
        b" ",
        b"0",
        b"-0",
        b"-1",
        b"-1000",
        b"1e308",
        b"1e-320",
        b"-1e308",
        b"1e999",
        b"nan",
        b"inf",
    ),
    *(
        b"NA",
        b"49",
        b"1e-9",
        b"0,5",
        b"7.5",
        b";",
        b",",
        b'"',
        b"\t",
        b"\0",
        b"\xff\xfe",
        b"\xc2\xa0",
    ),
    *(
        b"1,2,3",
        b"x,y,ring",
        b"N Anelli : 1",
        b"N Anelli : 12",
        b"Semimeridiani : 16",
        b"rings = 0",
    ),
]


@cache
def _seeds():
    cso = cso_export(Cornea(cone_um=40), points=32)
    table = table_text(simulate_mires(8, 12, displacement_mm=0.2), {}).encode()
    devices = [*pentacam_files(Sitting()).values(), *pentacam_files(Sitting(), csv=False).values()]
    return (
        *devices[:2],
        devices[3],
        medmont_export(Sitting()),
        cso,
        cso,
        cso,
        table,
        table.replace(b",", b";").replace(b".", b","),
        cso.decode().encode("utf-16"),
    )


def mutant(seed):
    rng = random.Random(seed)
    content = rng.choice(_seeds())
    for _ in range(rng.choice([1, 1, 2, 4])):
        lines = content.split(b"\n")
        ends = [rng.randrange(12), len(lines) - 1 - rng.randrange(25)]
        at = rng.choice([rng.randrange(len(lines))] * 3 + ends) % len(lines)
        span, byte = slice(at, at + rng.choice([1, 1, 5, 32, 300])), rng.randrange(len(content) + 1)
        match rng.randrange(8):
            case 0:
                lines = [content[:byte]]
            case 1:
                lines = [content[:byte] + rng.randbytes(rng.randint(1, 3)) + content[byte + 1 :]]
            case 2:
                lines = [content[:byte] + rng.choice(_WORDS) + content[byte:]]
            case 3:
                del lines[span]
            case 4:
                lines[span] *= 2
            case 5:
                lines[span] = rng.sample(lines[span], len(lines[span]))
            case 6:
                lines[span] = [rng.choice(_WORDS)] * len(lines[span])
            case _:
                word = rng.choice(_WORDS)
                lines[span] = [word + line[line.find(b",") :] for line in lines[span]]
        content = b"\n".join(lines)
    return content


def outcome(seed):
    """Raises on anything but a result or a rejection with its reason."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ((exams, reason),) = measure_contents([mutant(seed)])
    assert bool(exams) != bool(reason)
    for exam in exams:
        assert all(abs(x) < float("inf") for x in exam.results.values() if isinstance(x, float))
    return "read" if exams else "rejected"


if __name__ == "__main__":
    outcomes = Counter()
    for number in range(int(sys.argv[1])):
        try:
            outcomes[outcome(number)] += 1
        except Exception as error:
            print(f"seed {number}: {error!r}")
            outcomes["failed"] += 1
    print(dict(outcomes))
    sys.exit(outcomes["failed"] > 0)
