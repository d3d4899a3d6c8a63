"""Scans into visits, setting aside those that disagree with the day or look like the other eye."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from paci.exam import Eye
from paci.indices.maps import Maps
from paci.progression.history import Scan, Visit
from paci.progression.measures import MEASURES, NoiseByMeasure, severity_d
from paci.progression.shared import share

FELLOW: dict[Eye, Eye] = {"OD": "OS", "OS": "OD"}
_DISAGREEMENT_SDS = 6.0
_MIX_UP_MIN_D = 0.5  # RMS difference from the eye's own history
_MIX_UP_RATIO = 3.0  # how many times better the fellow eye's history must fit
_RECENT_VISITS = 3


def group_visits(
    scans: Mapping[Eye, Sequence[Scan]], noise: Mapping[str, NoiseByMeasure]
) -> dict[Eye, list[Visit]]:
    """A patient's visits by eye, oldest first. `noise` is by device."""
    visits: dict[Eye, list[Visit]] = {eye: [] for eye in scans}
    known: dict[tuple[Eye, str], list[Maps]] = defaultdict(list)
    ordered = [(scan.visit_date, scan.device, eye, scan) for eye in scans for scan in scans[eye]]
    ordered.sort(key=lambda row: (*row[:3], row[3].exam_id))
    for (day, device), rows in groupby(ordered, key=lambda row: row[:2]):
        today = {}
        for eye, own in groupby(rows, key=lambda row: row[2]):
            histories = known[eye, device], known[FELLOW[eye], device]
            checked = _mark_mix_ups([row[3] for row in own], *histories)
            today[eye] = Visit(day, device, _mark_outliers(checked, noise.get(device, {})))
        for eye, visit in today.items():
            visits[eye].append(visit)
            if not visit.in_doubt:
                known[eye, device] += [scan.maps for scan in visit.usable if scan.maps][:1]
    return visits


def _mark_mix_ups(scans: list[Scan], own: list[Maps], fellow: list[Maps]) -> list[Scan]:
    def fits_fellow(scan: Scan) -> bool:
        if not (own and fellow and scan.maps and scan.usable) or scan.accepted:
            return False
        misfit_d = _misfit_d(scan.maps, own)
        return misfit_d > _MIX_UP_MIN_D and misfit_d > _MIX_UP_RATIO * _misfit_d(scan.maps, fellow)

    doubted = [scan for scan in scans if fits_fellow(scan)]
    # Where nothing else was taken, the scan still counts: it may be a true, large change.
    others = any(scan.usable and scan not in doubted for scan in scans)
    reason = "it looks like the other eye"
    return [
        replace(scan, possible_mix_up=True, usable=not others, retake_reason=reason)
        if scan in doubted
        else scan
        for scan in scans
    ]


def _misfit_d(maps: Maps, history: list[Maps]) -> float:
    """The RMS axial difference, over the central 6 mm, from the nearest recent scan."""
    squares = np.square([maps - earlier for earlier in history[-_RECENT_VISITS:]])
    area = np.where(np.isnan(squares), 0, maps.grid.central_area).sum(axis=(1, 2))
    total = np.nansum(squares * maps.grid.central_area, axis=(1, 2))
    return float(np.sqrt(total / np.maximum(area, 1e-9)).min())


def _mark_outliers(scans: list[Scan], noise: NoiseByMeasure) -> list[Scan]:
    """A scan must agree with at least half of the day's others. Two that disagree both fail."""
    usable = [scan for scan in scans if scan.usable]
    if len(usable) < 2:
        return scans
    values = share([usable])[0].values
    severity = severity_d(values)
    apart = np.zeros((len(usable), len(usable)), dtype=bool)
    for measure in MEASURES:
        if not (measure.fallback or measure.lead):
            sd = noise.get(measure.name, measure.noise).of_mean(1)
            limit = _DISAGREEMENT_SDS * sd * measure.noise_factor(severity)
            apart |= np.abs(np.subtract.outer(values[measure.name], values[measure.name])) > limit
    lonely = apart.sum(axis=1) > (len(usable) - 1) / 2
    failed = [
        scan for scan, alone in zip(usable, lonely, strict=True) if alone and not scan.accepted
    ]
    reason = "it disagrees with the day's other scans"
    return [replace(s, usable=False, retake_reason=reason) if s in failed else s for s in scans]
