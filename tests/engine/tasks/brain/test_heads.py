import csv
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from greyzone import load_volume
from greyzone.domain.errors import CannotAssess
from greyzone.domain.scans import Acquisition
from greyzone.imaging.geometry import Geometry, transform
from greyzone.imaging.masks import dice, mask_on
from greyzone.imaging.volume import Volume
from greyzone.tasks.brain import LEFT, RIGHT
from greyzone.tasks.brain.locating import locate
from greyzone.tasks.brain.template import HIPPOCAMPUS_LPS_MM, template
from greyzone.tasks.registry import TASKS
from greyzone.training.bundled.brain_outliner import moved
from greyzone.usecases.analysis import outline
from support.scans import balls

BRAIN = TASKS["brain"]


@pytest.fixture(scope="module")
def head(data):
    volume = load_volume(data / "brain-heads" / "aomic-0001.nii.gz")
    return volume, outline(BRAIN, volume, None)


def volumes(sample):
    measured = BRAIN.measure(sample)
    return np.array([measured["left_mm3"], measured["right_mm3"]])


@pytest.mark.parametrize(
    "least", [0.82, pytest.param(0.84, id="target", marks=pytest.mark.xfail(strict=True, reason="not met: 0.834"))]
)
def test_the_outlines_agree_with_freesurfer_side_by_side(data, head, least):
    volume, sample = head
    ours, theirs = (
        mask_on(sample.outline, volume.geometry),
        load_volume(data / "brain-heads" / "aomic-0001-hippocampi.nii.gz").voxels,
    )
    assert np.mean([dice(ours == label, theirs == label) for label in (LEFT, RIGHT)]) >= least


def test_every_head_is_located(data):
    rows = list(csv.DictReader((data / "brain-heads" / "heads.csv").read_text().splitlines()))
    for row in rows:
        pose = locate(load_volume(data / "brain-heads" / row["image"]).upright())
        for label, side in ((LEFT, "left"), (RIGHT, "right")) if row["left_x_lps_mm"] else ():
            centre = [float(row[f"{side}_{axis}_lps_mm"]) for axis in "xyz"]
            assert np.linalg.norm(transform(pose.from_template, HIPPOCAMPUS_LPS_MM[label]) - centre) < 6, row["id"]
    assert len(rows) == 14


def test_a_mirrored_head_swaps_left_and_right(data):
    volume = load_volume(data / "brain-heads" / "ixi598.nii.gz").upright()
    left, right = volumes(outline(BRAIN, volume, None))
    assert right > 1.1 * left  # As in the reference: 3,840 against 3,104 mm³.
    mirrored = volumes(outline(BRAIN, replace(volume, voxels=volume.voxels[:, :, ::-1]), None))
    assert mirrored == pytest.approx([right, left], rel=0.02)


@pytest.mark.parametrize("axis", "xz")
def test_turning_the_head_by_10_degrees_changes_a_volume_by_at_most_1_percent(head, axis):
    turned = moved(head[0], Rotation.from_euler(axis, 10, degrees=True).as_matrix())
    assert volumes(outline(BRAIN, turned, None)) == pytest.approx(volumes(head[1]), rel=0.01)


def test_shrinking_the_head_by_5_percent_reads_as_4_to_6(head):
    shrunk = outline(BRAIN, moved(head[0], np.eye(3) * 0.95 ** (1 / 3)), None)
    assert 0.04 <= 1 - volumes(shrunk).sum() / volumes(head[1]).sum() <= 0.06


def test_two_visits_are_aligned_rigidly_and_two_people_are_not(data, head):
    turn, centre = Rotation.from_euler("xz", (8, -6), degrees=True).as_matrix(), head[0].geometry.centre_lps_mm
    alignment, point = BRAIN.align(head[0], moved(head[0], turn)), head[1].centre_lps_mm
    assert not alignment.doubt
    np.testing.assert_allclose(alignment.map(point), centre + turn @ (point - centre), atol=0.3)
    assert BRAIN.align(head[0], load_volume(data / "brain-heads" / "ixi202.nii.gz")).doubt


def _melon():
    grid = Geometry.axial((90, 110, 90), (2, 2, 2))
    inside = np.linalg.norm((np.moveaxis(np.indices(grid.shape), 0, -1) - (45, 55, 45)) / (34, 42, 34), axis=-1) < 1
    return Volume(inside * (1 + 4 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=grid.shape), 2)), grid)


def _blanked_above(volume, first_slice):
    return replace(volume, voxels=volume.voxels * (np.arange(len(volume.voxels)) < first_slice)[:, None, None])


WRONG_SCANS = {
    "CT": (balls, "is a CT"),
    "no brain": (_melon, "no whole T1-weighted brain"),
    "cut off above": (lambda: template().cropped((slice(0, 105), slice(0, 233), slice(0, 197))), "cut off|no whole"),
    "cut off below": (lambda: template().cropped((slice(62, 189), slice(0, 233), slice(0, 197))), "cut off"),
    "cut off and padded": (lambda: _blanked_above(template(), 110), "cut off|no whole"),
    "thick slices": (lambda: Volume(template().voxels[::5], Geometry.axial((38, 233, 197), (5, 1, 1))), "5 mm"),
    "T2 contrast": (lambda: replace(template(), voxels=(300.0 - template().voxels) * (template().voxels > 0)), "T1"),
    "FLAIR": (lambda: replace(template(), acquisition=Acquisition("MR", "t2_spc_FLAIR_sag")), "not a 3D T1"),
    "enhanced": (lambda: replace(template(), acquisition=Acquisition("MR", "SAG T1 MPRAGE +C")), "enhanced"),
    "unknown sides": (lambda: replace(template(), sides_known=False), "left cannot be told"),
}


@pytest.mark.parametrize("kind", WRONG_SCANS)
def test_the_wrong_kind_of_scan_cannot_be_assessed(kind):
    make, reason = WRONG_SCANS[kind]
    with pytest.raises(CannotAssess, match=reason):
        outline(BRAIN, make(), None)


@pytest.mark.parametrize(
    "name", ["T1 POST W/WO", "t1_mpr_KM_nonsel", "MPRAGE PostContrast", "3D T1C", "BRAVO+C non FS"]
)
def test_a_description_of_contrast_is_refused(name):
    with pytest.raises(CannotAssess, match="enhanced"):
        BRAIN.check(replace(template(), acquisition=Acquisition("MR", name)))


@pytest.mark.parametrize("name", ["MPRAGE pre", "T1 pre-gad", "T1 non-CE", "t1_mpr_nativ", "T1 W/O CONTRAST", "PREGAD"])
def test_a_description_that_denies_contrast_outranks_the_tag(name):
    assert BRAIN.check(replace(template(), acquisition=Acquisition("MR", name, contrast=True))) == ()


def test_an_mri_cannot_be_assessed_as_lung():
    with pytest.raises(CannotAssess, match="not a chest CT"):
        TASKS["lung"].check(template())
