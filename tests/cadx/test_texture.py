import csv
import io

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import median_filter
from scipy.spatial.distance import cdist

from paci.cadx import scaling_index, scaling_quantiles
from paci.cadx.corneal import corneal_features
from paci.cadx.volumes import cube_features, read_cubes
from paci.errors import InvalidInput
from support import SAMPLES, exam_of, export, needs_samples, results_of, run


def by_all_pairs(array, radius=1.0, grey_scale=1.0, mask=None):
    mask = np.ones(array.shape, bool) if mask is None else mask
    points = np.column_stack([np.argwhere(mask), array[mask] * grey_scale]) / radius
    found = []
    for start in range(0, len(points), 500):
        u = np.minimum(cdist(points[start : start + 500], points, "sqeuclidean"), 600)
        weights = np.exp(-u)
        found.append(2 * (u * weights).sum(axis=1) / weights.sum(axis=1))
    return np.concatenate(found)


@pytest.mark.parametrize(("dims", "expected"), [(1, 0.9980), (2, 1.9959), (3, 2.9939)])
def test_flat_spaces(dims, expected):
    assert scaling_index(np.zeros((11,) * dims))[(5,) * dims] == pytest.approx(expected, abs=5e-5)
    within_a_volume = np.zeros((11,) * 3, bool)
    within_a_volume[(5,) * (3 - dims)] = True
    found = scaling_index(np.full((11,) * 3, 7), mask=within_a_volume)
    assert found[5, 5, 5] == pytest.approx(expected, abs=5e-5)
    assert np.array_equal(np.isnan(found), ~within_a_volume)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=4), st.floats(0.3, 3), st.floats(0.1, 5))
def test_it_agrees_with_all_pairs(shape, radius, grey_scale):
    rng = np.random.default_rng(shape)
    array, mask = rng.normal(size=shape), rng.random(shape) < 0.8
    mask.flat[0] = True
    found = scaling_index(array, radius, grey_scale=grey_scale, mask=mask)[mask]
    assert found == pytest.approx(by_all_pairs(array, radius, grey_scale, mask), abs=5e-5)


@needs_samples
def test_on_a_cube_of_a_real_mri():
    cube = nibabel.load(SAMPLES / "cadx/anatomical.nii").get_fdata()[4:29, 8:33]
    grey_scale = 1 / cube.std()
    found = scaling_index(cube, grey_scale=grey_scale).ravel()
    assert np.abs(found - by_all_pairs(cube, 1, grey_scale)).max() < 1e-5


def test_whole_numbers_do_not_wrap_around():
    array = np.array([0, 255, 254, 1], np.uint8)
    assert scaling_index(array) == pytest.approx(by_all_pairs(array.astype(float)), abs=1e-6)


@pytest.fixture
def volumes(tmp_path):
    volume = np.random.default_rng(0).normal(0, 300, (20, 16, 12)).astype(np.int16)
    np.save(tmp_path / "a.npy", volume)
    nibabel.save(nibabel.Nifti1Image(volume, np.eye(4)), tmp_path / "a.nii.gz")
    return volume, tmp_path / "cubes.csv"


def test_cubes_from_either_format(volumes):
    volume, listed = volumes
    listed.write_text("File;X;Y;Z;Class;Subject\na.npy;4;8;5;ill;007\na.nii.gz;4;8;5;well;7")
    done = run("cadx", "features", listed, "--size", 7, "--median", 5, "--grey-scale", 0.02)
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    expected = scaling_quantiles(median_filter(volume, 5)[1:8, 5:12, 2:9], grey_scale=0.02)
    assert [(row["patient"], row["grey_scale"]) for row in rows] == [("007", "0.02"), ("7", "0.02")]
    for row in rows:
        assert [float(row[f"q{n}0"]) for n in range(1, 10)] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.npy,4,8,5,ill,P", "give --grey-scale"),
        ("a.npy,1,8,5,ill,P", "row 2: a cube of 7 at .* does not fit"),
        ("a.npy,4,-8,5,ill,P", "y is '-8': give whole voxels"),
        ("a.npy,4,8.5,5,ill,P", "whole voxels"),
        ("a.npy,4,1.3E+02,5,ill,P", r"at \[4, 130, 5\] does not fit"),
        ("a.npy,4,8,5,ill,", "patient is missing"),
        ("cubes.csv,4,8,5,ill,P", "no readable NIfTI"),
    ],
)
def test_cubes_that_cannot_be_measured(volumes, row, cause):
    _, listed = volumes
    listed.write_text(f"volume,x,y,z,label,patient\n{row}")
    with pytest.raises(InvalidInput, match=cause):
        cube_features(read_cubes(listed), listed.parent, size=7)


def test_a_list_of_cubes_that_lacks_a_column(volumes):
    _, listed = volumes
    listed.write_text("volume,x,y,z,label\na.npy,4,8,5,ill")
    with pytest.raises(InvalidInput, match="no column called patient"):
        read_cubes(listed)


def test_a_cornea_and_its_mirror_image_have_the_same_features():
    def features(side):
        shape = {"cone_at_mm": 0.6 * side - 1j, "steep_axis_deg": 90 + 20 * side, "lid_mm": 9}
        found = results_of(exam_of(export(40, **shape)))
        return corneal_features(found.values, found.maps)

    assert features(1) == pytest.approx(features(-1), abs=0.03, nan_ok=True)
