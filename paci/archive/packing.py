"""How results and originals are laid out in their rows."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import zstandard

from paci.errors import ArchiveError
from paci.exam import Exam, Floats
from paci.indices.maps import STANDARD_GRID, Maps
from paci.indices.results import METHOD_VERSION, Results

# Measured digits scarcely repeat, so looking less for repeats is both quicker and smaller.
_FOR_DIGITS = zstandard.ZstdCompressionParameters(compression_level=1, min_match=7, hash_log=8)


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def compress(content: bytes) -> bytes:
    return zstandard.ZstdCompressor(compression_params=_FOR_DIGITS).compress(content)


def decompress(stored: bytes, expected_sha256: str) -> bytes:
    with suppress(zstandard.ZstdError, MemoryError):
        if sha256(content := zstandard.decompress(stored)) == expected_sha256:
            return content
    raise ArchiveError("a stored original is damaged: run paci verify --repair")


def results_row(exam: Exam, found: Results) -> dict[str, Any]:
    maps, fits = found.maps, found.ring_fits
    return {
        "exam_id": exam.id,
        "device": exam.device,
        "completeness": exam.completeness,
        "measurement": exam.measurement,
        "method_version": METHOD_VERSION,
        **vars(found.quality),
        **found.values,
        "ring_fits": None if fits is None else fits.astype("<f8").tobytes(),
        "maps": maps and np.array([maps.axial_d, maps.sag_mm], "<f4").tobytes(),
    }


def combine(first: Mapping[Any, Any], second: Mapping[Any, Any]) -> dict[str, Any]:
    """Of two files' results for an exam, the fuller or else the first, with all device values."""
    best, other = sorted((first, second), key=lambda row: -row["completeness"])
    return {
        name: other[name] if value is None and name.startswith("device_") else value
        for name, value in best.items()
    }


def unpack_fits(stored: bytes | None) -> Floats | None:
    return None if stored is None else np.frombuffer(stored, "<f8").reshape(-1, 4)


def unpack_maps(stored: bytes | None) -> Maps | None:
    if stored is None:
        return None
    layers = np.frombuffer(stored, "<f4").reshape(2, *STANDARD_GRID.position_mm.shape).astype(float)
    return Maps(layers[0], layers[1])
