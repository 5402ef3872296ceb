from dataclasses import replace

import numpy as np
import pytest
import torch

from greyzone import load_volume
from greyzone.domain.calls import Strategy
from greyzone.domain.errors import CannotAssess, NothingFound, Refusal
from greyzone.domain.marks import Mark
from greyzone.domain.scans import Acquisition
from greyzone.imaging.geometry import Geometry
from greyzone.imaging.masks import dice, mask_on
from greyzone.imaging.volume import Volume
from greyzone.imaging.volume_files import write_nifti
from greyzone.models.cards import bundled_folder, read_card
from greyzone.models.loaded import Placed, call_model, outline_model
from greyzone.tasks.registry import TASKS
from greyzone.tasks.sample import Sample
from greyzone.usecases.analysis import outline
from support.scans import ball_mask, balls, points_of

LUNG = TASKS["lung"]
CENTRE = (1.3, -2.1, 0.4)


def five(chests):
    return [(name, volume, truth) for volume, nodules in chests.values() for name, truth in nodules.items()]


def test_an_ellipsoid_has_its_true_volume_axes_and_density():
    grid = Geometry.centred((40, 80, 80), (0, 0, 0), np.diag([1.0, 0.5, 0.5])[:, ::-1])
    x, y, z = np.moveaxis(points_of(grid) - CENTRE, -1, 0)
    mask = ((0.8 * x + 0.6 * y) / 9) ** 2 + ((0.6 * x - 0.8 * y) / 5) ** 2 + (z / 4) ** 2 <= 1
    measured = LUNG.measure(Sample.cut(Volume(np.where(mask, 40, -850), grid), Volume(mask.astype(np.uint8), grid)))
    assert measured["volume_mm3"] == pytest.approx(4 / 3 * np.pi * 9 * 5 * 4, rel=0.02)
    assert (measured["long_axis_mm"], measured["short_axis_mm"]) == pytest.approx((18, 10), abs=0.4)
    assert (measured["mean_hu"], measured["type"]) == (40, "solid")


@pytest.mark.parametrize(("core_mm", "kind"), [(0.1, "ground glass"), (7, "part-solid"), (16, "solid")])
def test_the_type_follows_the_solid_part(core_mm, kind):
    volume = balls((CENTRE, 16, -600), (CENTRE, core_mm, 30 if core_mm > 1 else -600))
    measured = LUNG.measure(Sample.cut(volume, ball_mask(volume.geometry, CENTRE, 16)))
    assert measured["type"] == kind
    assert measured["solid_long_axis_mm"] == pytest.approx(core_mm, abs=0.8)


@pytest.mark.parametrize("diameter_mm", [6, 10, 13, 18, 24, 30])
def test_one_click_gives_the_diameter_of_a_ball(diameter_mm):
    sample = outline(LUNG, balls((CENTRE, diameter_mm)), Mark((2.0, -1.0, 0.0)))
    assert (6 * LUNG.measure(sample)["volume_mm3"] / np.pi) ** (1 / 3) == pytest.approx(diameter_mm, abs=0.9)


@pytest.mark.parametrize("diameter_mm", [40, 60])
def test_one_click_gives_the_diameter_of_a_mass_that_fills_the_first_view(diameter_mm):
    grid = Geometry.centred((60, 110, 110), (0, 0, 0), np.diag([1.5, 0.8, 0.8])[:, ::-1])
    sample = outline(LUNG, balls((CENTRE, diameter_mm), grid=grid), Mark((2.0, -1.0, 0.0)))
    assert LUNG.measure(sample)["volume_mm3"] == pytest.approx(np.pi * diameter_mm**3 / 6, rel=0.08)


@pytest.mark.parametrize("index", [(83, 331, 291), (83, 256, 246)], ids=["descending", "ascending"])
def test_the_aorta_is_not_a_mass(chests, index):
    volume, _ = chests["3"]
    assert 150 < volume.voxels[index] < 350
    with pytest.raises(NothingFound):
        outline(LUNG, volume, Mark(tuple(volume.geometry.to_lps(index))))


def test_clear_lung_is_declined_until_the_reader_insists():
    with pytest.raises(NothingFound):
        outline(LUNG, balls(), Mark(CENTRE))
    assert np.linalg.norm(outline(LUNG, balls(), Mark(CENTRE, insist=True)).centre_lps_mm - CENTRE) < 3


def test_a_point_outside_the_scan_is_refused_even_with_insistence():
    with pytest.raises(Refusal, match="outside the scan"):
        outline(LUNG, balls(), Mark((0, 0, 500), insist=True))


@pytest.mark.parametrize(
    ("volume", "reason"),
    [
        (replace(balls(), acquisition=Acquisition(modality="MR")), "is MR"),
        (replace(balls(), voxels=(balls().voxels + 1024) // 8), "Hounsfield"),
        (replace(balls(), geometry=Geometry.axial((48, 80, 80), (7.5, 1, 1))), "7.5 mm"),
        (replace(balls(), unmeasurable="all the images lie at one position"), "one position"),
    ],
)
def test_the_wrong_kind_of_scan_cannot_be_assessed(volume, reason):
    with pytest.raises(CannotAssess, match=reason):
        outline(LUNG, volume, Mark(CENTRE))


def test_real_nodules_are_outlined_from_clicks_and_drags_2_mm_off_centre(chests):
    clicked, dragged = {}, {}
    for name, volume, truth in five(chests):
        diameter_mm = LUNG.measure(truth)["long_axis_mm"]
        for results, drag_mm in ((clicked, None), (dragged, diameter_mm)):
            marks = [
                Mark(tuple(truth.centre_lps_mm + offset), drag_mm) for offset in ((2, 0, 0), (0, -2, 0), (-1, 1, 1.4))
            ]
            outlines = [mask_on(outline(LUNG, volume, mark).outline, truth.image.geometry) for mark in marks]
            results[name] = np.mean([dice(found, truth.mask) for found in outlines])
    ground_glass = "102"
    assert np.mean([value for name, value in clicked.items() if name != ground_glass]) >= 0.85
    assert np.mean(list(dragged.values())) >= 0.85


def test_most_real_vessels_are_declined(data):
    from greyzone.training.bundled.lidc import lung_and_vessels
    from greyzone.training.bundled.lung_trials import share_declined

    volume = load_volume(data / "lung-followup" / "followup.mha").upright()
    vessels = lung_and_vessels(volume)[1]
    assert outline_model("lung").run(lambda network: share_declined(volume, vessels, network, clicks=20)) >= 0.85


def test_sides_are_the_patient_s(chests):
    volume, nodules = chests["3"]
    sides = {name: LUNG.sample_from_mask(volume, nodules[name].outline).facts["lung_side"] for name in ("91", "92")}
    assert sides == {"91": 1, "92": -1}


def test_a_tight_crop_scores_as_the_whole_scan_does(chests, tmp_path):
    model = call_model(bundled_folder("lung", "call"))
    for _, _, truth in five(chests):
        slices, rows, columns = truth.outline.nonzero_box()
        box = (slices, *(slice(side.start - 10, side.stop + 10) for side in (rows, columns)))
        for name, part in (("image", truth.image), ("mask", truth.outline)):
            write_nifti(part.cropped(box), tmp_path / f"{name}.nii.gz")
        crop = LUNG.sample_from_mask(load_volume(tmp_path / "image.nii.gz"), load_volume(tmp_path / "mask.nii.gz"))
        assert model.score(crop).value == pytest.approx(model.score(truth).value, abs=1e-5)
        assert not LUNG.measure(crop)["reaches_edge"]


def test_the_bundled_call_met_its_targets_when_it_was_built():
    measured = read_card(bundled_folder("lung", "call")).measured
    sensitive, specific = measured["strategies"]["c-a"], measured["strategies"]["c-c"]
    assert (sensitive["f"] >= 0.72, specific["f"] >= 0.685, measured["auc"] >= 0.95) == (True, True, True)
    assert sensitive["confusion"][2][0] <= 0.01 * sum(sensitive["confusion"][2])


def test_the_malignant_nodules_of_unseen_patients_are_called_positive(chests):
    model = call_model(bundled_folder("lung", "call"))
    calls = {name: model.score(truth).call(Strategy.SENSITIVE).word for name, _, truth in five(chests)}
    assert calls["84"] == calls["90"] == "positive"


@pytest.mark.skipif(not torch.cuda.is_available() and not torch.backends.mps.is_available(), reason="needs a GPU")
def test_the_gpu_gives_the_cpu_s_outlines_and_calls():
    results = []
    for device in (torch.device("cpu"), None):
        model, outliner = call_model(bundled_folder("lung", "call"), device), outline_model("lung", device)
        samples = [
            outliner.run(lambda net, mm=mm: LUNG.outline(balls((CENTRE, mm)), Mark(CENTRE), net)) for mm in (5, 9, 20)
        ]
        results.append([(sample.mask.sum(), model.score(sample)) for sample in samples])
    assert model.network.run(lambda network: next(network.parameters()).device.type) != "cpu"
    for (cpu_voxels, cpu), (gpu_voxels, gpu) in zip(*results, strict=True):
        assert (gpu_voxels, gpu.value) == pytest.approx((cpu_voxels, cpu.value), rel=0.01, abs=0.02)
        assert [gpu.call(strategy) for strategy in Strategy] == [cpu.call(strategy) for strategy in Strategy]


def test_running_out_of_gpu_memory_falls_back_to_the_cpu_with_a_notice(caplog):
    attempts = []

    def work(network):
        attempts.append(network)
        if len(attempts) == 1:
            raise torch.OutOfMemoryError
        return next(network.parameters()).device.type

    assert Placed(torch.nn.Linear(1, 1)).run(work) == "cpu"
    assert "out of memory" in caplog.text
