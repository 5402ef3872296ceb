"""Registration and tracking, on a real pair of visits and on a real scan with known synthetic changes."""

import numpy as np
import pytest

from greyzone import load_volume
from greyzone.domain.marks import Mark
from greyzone.domain.records import Presence
from greyzone.imaging.volume import Volume
from greyzone.tasks.lung.guidelines.growth import growth
from greyzone.tasks.registry import TASKS
from greyzone.usecases.analysis import find_again, outline
from support.scans import balls, erased, from_prior, next_visit, to_prior

LUNG = TASKS["lung"]
GROWN = {"90": (14, 1.0), "102": (12, 1.0), "91": (6, 2.0), "92": (8, 1.5)}
"""Each nodule's radius in mm, and the factor by which its volume grows."""


@pytest.fixture(scope="module")
def visits(chests):
    prior, nodules = chests["3"]
    current = next_visit(prior, grown=[(nodules[name].centre_lps_mm, *change) for name, change in GROWN.items()])
    return prior, current, nodules, LUNG.align(current, prior)


def clicked(volume, point):
    return outline(LUNG, volume, Mark(tuple(point)))


def test_real_landmarks_are_matched_within_1_2_mm(data):
    folder = data / "lung-followup"
    landmarks = np.loadtxt(folder / "landmarks.csv", delimiter=",", skiprows=1)
    alignment = LUNG.align(load_volume(folder / "baseline.mha"), load_volume(folder / "followup.mha"))
    assert not alignment.doubt
    assert np.linalg.norm(alignment.map(landmarks[:, :3]) - landmarks[:, 3:], axis=1).mean() <= 1.2


@pytest.mark.parametrize("kept", [slice(47, 140), slice(0, 93)], ids=["upper two thirds", "lower two thirds"])
def test_chests_register_when_one_lacks_a_third_of_its_length(visits, kept):
    prior, current, nodules, _ = visits
    short = prior.cropped((kept, slice(0, 512), slice(0, 512)))
    points = np.array(
        [nodule.centre_lps_mm for nodule in nodules.values() if short.geometry.contains(nodule.centre_lps_mm)]
    )
    alignment = LUNG.align(current, short)
    assert not alignment.doubt
    assert np.linalg.norm(alignment.map(from_prior(points)) - points, axis=1).max() < 2


def test_two_people_s_chests_are_said_not_to_match(chests):
    assert "one patient" in LUNG.align(chests["1"][0], chests["3"][0]).doubt


@pytest.mark.parametrize("name", GROWN)
def test_each_nodule_is_found_again_and_its_growth_is_read(visits, name):
    prior, current, nodules, alignment = visits
    now = clicked(current, from_prior(nodules[name].centre_lps_mm))
    then = find_again(LUNG, now, prior, alignment)
    assert then.presence is Presence.SEEN
    assert np.linalg.norm(then.sample.centre_lps_mm - nodules[name].centre_lps_mm) < 5
    change = growth(LUNG.measure(then.sample)["volume_mm3"], LUNG.measure(now)["volume_mm3"], 365)
    if (factor := GROWN[name][1]) == 1:
        assert not change.exceeds_noise
    else:
        assert change.change_fraction == pytest.approx(factor - 1, abs=0.10)


@pytest.mark.parametrize("name", ["91", "92"])
def test_a_nodule_erased_from_the_prior_beside_a_vessel_is_absent_there(visits, name):
    prior, current, nodules, alignment = visits
    without = erased(prior, nodules[name].outline)
    # A 3 mm vessel that runs from head to foot, 4 mm from where the nodule was.
    index = without.geometry.nearest_index(nodules[name].centre_lps_mm + np.array([4, 0, 0]))
    without.voxels[index[0] - 8 : index[0] + 9, index[1] - 1 : index[1] + 2, index[2] - 1 : index[2] + 3] = -60
    now = clicked(current, from_prior(nodules[name].centre_lps_mm))
    assert find_again(LUNG, now, without, alignment).presence is Presence.ABSENT


def test_a_nodule_erased_from_the_current_scan_is_absent_there(visits):
    prior, current, nodules, _ = visits
    without = erased(current, clicked(current, from_prior(nodules["92"].centre_lps_mm)).outline)
    assert find_again(LUNG, nodules["92"], without, LUNG.align(prior, without)).presence is Presence.ABSENT


def test_a_place_beyond_the_prior_is_outside_not_absent(visits):
    prior, current, nodules, alignment = visits
    lower = prior.cropped((slice(0, 50), slice(0, 512), slice(0, 512)))
    now = clicked(current, from_prior(nodules["92"].centre_lps_mm))
    assert find_again(LUNG, now, lower, alignment).presence is Presence.OUTSIDE


def test_two_neighbours_are_not_swapped(visits):
    prior, current, nodules, alignment = visits
    centres = nodules["92"].centre_lps_mm + np.array([[-32, 25, -20], [-23, 29, -20]])

    def with_neighbours(volume, places):
        voxels = volume.voxels.copy()
        box = volume.geometry.box_around(*[volume.geometry.to_index(places.mean(axis=0))] * 2, 14)
        voxels[box] = np.maximum(
            voxels[box], balls(*((place, 6.5) for place in places), grid=volume.geometry.cropped(box)).voxels
        )
        return Volume(voxels, volume.geometry)

    before, after = with_neighbours(prior, centres), with_neighbours(current, from_prior(centres))
    for centre in centres:
        then = find_again(LUNG, clicked(after, from_prior(centre)), before, alignment)
        assert np.linalg.norm(then.sample.centre_lps_mm - centre) < 1.5


def test_the_known_motion_is_recovered_at_the_nodules(visits):
    _, _, nodules, alignment = visits
    points = from_prior(np.array([nodule.centre_lps_mm for nodule in nodules.values()]))
    assert np.linalg.norm(alignment.map(points) - to_prior(points), axis=1).mean() < 1
