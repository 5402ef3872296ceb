import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from greyzone.imaging.alignment import Alignment
from greyzone.imaging.cache import ArrayCache
from greyzone.imaging.geometry import Geometry
from greyzone.imaging.masks import mask_on
from greyzone.imaging.painting import Stroke, painted
from greyzone.imaging.resampling import resample
from greyzone.imaging.volume import Volume
from support.dicom import noise
from support.scans import ball_mask, points_of

seeds = st.integers(0, 10**6)


def any_grid(seed, shape=(5, 12, 10)):
    random = np.random.default_rng(seed)
    steps = Rotation.random(rng=random).as_matrix() * random.uniform(0.4, 3, (3, 1)) * random.choice([-1, 1], (3, 1))
    return Geometry.from_steps(shape, random.uniform(-200, 200, 3), steps)


@given(seeds)
def test_turning_a_volume_upright_moves_no_voxel_in_the_patient(seed):
    volume = Volume(noise(), any_grid(seed))
    upright = volume.upright()
    indices = np.rint(upright.geometry.to_index(points_of(volume.geometry))).astype(int)
    np.testing.assert_array_equal(upright.voxels[*np.moveaxis(indices, -1, 0)], noise())
    assert (np.diag(upright.geometry.steps_lps_mm[:, ::-1]) > 0).all()


@given(seeds)
def test_a_mask_returns_to_its_source_grid_voxel_for_voxel(seed):
    mask = Volume((noise(seed=seed) > 1500).astype(np.uint8), any_grid(seed))
    np.testing.assert_array_equal(mask_on(mask.upright(), mask.geometry), mask.voxels)


@given(seeds)
def test_resampling_a_linear_ramp_is_exact(seed):
    source = Geometry.centred((30, 30, 30), (0, 0, 0), any_grid(seed).steps_lps_mm)
    target = Geometry.centred((3, 4, 5), (0.3, -0.2, 0.1), any_grid(seed + 1).steps_lps_mm / 4)
    slope = np.array([1.0, -2.0, 3.0])
    np.testing.assert_allclose(
        resample(points_of(source) @ slope, source, target), points_of(target) @ slope, atol=1e-3
    )


@given(seeds)
def test_an_alignment_and_its_inverse_cancel(seed):
    random = np.random.default_rng(seed)
    affine = np.eye(4)
    affine[:3] += random.normal(0, 0.05, (3, 4)) * (1, 1, 1, 300)
    alignment = Alignment(affine, random.normal(0, 2, (5, 5, 5, 3)), Geometry.axial((5, 5, 5), (30, 30, 30)))
    points = random.uniform(-20, 140, (20, 3))
    np.testing.assert_allclose(alignment.inverse().map(alignment.map(points)), points, atol=0.02)


def test_the_brush_paints_a_band_on_one_slice_and_the_eraser_takes_it_back():
    grid = Geometry.axial((9, 120, 120), (2, 0.25, 0.25))
    mask = ball_mask(grid, (5, 5, 8), 3)
    path = ((10.0, 15.0, 8.0), (20.0, 15.0, 8.0))
    brushed = painted(mask, grid, Stroke(path, 2.0, 0, erase=False))
    added = mask_on(brushed, grid) & ~mask.voxels
    assert added.sum() == added[4].sum()
    np.testing.assert_allclose(added.sum() * 0.25**2, 10 * 4 + np.pi * 2**2, rtol=0.06)
    np.testing.assert_array_equal(mask_on(painted(brushed, grid, Stroke(path, 2.0, 0, erase=True)), grid), mask.voxels)


def test_the_cache_drops_the_least_recently_used_and_treats_damage_as_a_miss(tmp_path):
    cache = ArrayCache(tmp_path, limit_bytes=3000)
    for key in "abc":
        cache.put(key, noise(), {"name": key})
    assert cache.get("a") is None
    np.testing.assert_array_equal(cache.get("c")[0], noise())
    (tmp_path / "b.npy").write_bytes((tmp_path / "b.npy").read_bytes()[:500])
    assert cache.get("b") is None
