"""Reading, scoring, registration and the head, each beside its peer where it has one."""

import numpy as np
import SimpleITK
import torch
from scans import SCRATCH, chest_300
from timing import against, duration, in_new_process, once, peak_bytes, seconds

from greyzone import load_volume
from greyzone.learning.backbones import DenseNet3d
from greyzone.models.cards import bundled_folder
from greyzone.models.loaded import call_model
from greyzone.tasks.registry import TASKS
from greyzone.usecases.desk import Desk
from greyzone.usecases.intake import import_paths
from greyzone.usecases.one_off import analyse
from greyzone.usecases.opening import open_series
from support import DATA
from support.workspaces import lidc_rows

LUNG = TASKS["lung"]


def reading():
    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)

    def with_itk(folder):
        return SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))

    for name, folder in (("133 JPEG-LS slices", DATA / "lidc-scans" / "LIDC-IDRI-0001"), ("300 slices", chest_300())):
        peer_s = seconds(lambda folder=folder: with_itk(folder), 3)
        yield against(f"Open {name}", seconds(lambda folder=folder: load_volume(folder), 3), "SimpleITK", peer_s)
    with Desk(SCRATCH / "reading") as desk:
        import_paths(desk, [chest_300()], None)
        series = desk.chart(1).studies[0].series[0]
        yield against(
            "Reopen them, and read a slice",
            seconds(lambda: open_series(desk, series).voxels[150].sum()),
            "SimpleITK",
            peer_s,
        )


def scoring():
    samples = [
        LUNG.sample_from_mask(load_volume(row["image"]), load_volume(row["mask"])) for row in lidc_rows(DATA)[::45]
    ]
    model, peer, cube = call_model(bundled_folder("lung", "call")), DenseNet3d().eval(), torch.randn(1, 1, 48, 48, 48)
    ours_s = seconds(lambda: [model.value(model.inputs(sample)) for sample in samples]) / len(samples)
    with torch.inference_mode():
        yield against("Score a nodule", ours_s, "the paper's DenseNet", seconds(lambda: peer(cube)))


def registration():
    import itk

    folder = DATA / "lung-followup"
    landmarks = np.loadtxt(folder / "landmarks.csv", delimiter=",", skiprows=1)
    fixed, moving = (load_volume(folder / name) for name in ("baseline.mha", "followup.mha"))
    ours_s, alignment = seconds(lambda: LUNG.align(fixed, moving), 1), LUNG.align(fixed, moving)
    parameters = itk.ParameterObject.New()
    for stage in ("affine", "bspline"):
        parameters.AddParameterMap(parameters.GetDefaultParameterMap(stage))
    images = [itk.imread(folder / name, itk.F) for name in ("baseline.mha", "followup.mha")]
    peer = itk.ElastixRegistrationMethod.New(*images, parameter_object=parameters, log_to_console=False)
    peer_s, _ = once(peer.Update)
    yield against("Register the follow-up pair", ours_s, "elastix", peer_s)
    mapped = (
        alignment.map(landmarks[:, :3]),
        [peer.GetCombinationTransform().TransformPoint(p) for p in landmarks[:, :3].tolist()],
    )
    ours_mm, peer_mm = (np.linalg.norm(np.array(points) - landmarks[:, 3:], axis=1).mean() for points in mapped)
    yield "Its mean landmark error", f"{ours_mm:.2f} mm", f"elastix: {peer_mm:.2f} mm"
    chests = load_volume(chest_300()), load_volume(chest_300("19990101"))
    yield "Register two 300-slice chests", duration(once(lambda: LUNG.align(*chests))[0]), ""


def head():
    taken_s, peak = in_new_process(_analyse_head)
    yield "A 1 mm head, from file to call", f"{duration(taken_s)}, {peak / 1e9:.2f} GB at peak", ""


def _analyse_head():
    scan = DATA / "brain-heads" / "aomic-0001.nii.gz"
    return once(lambda: analyse(SCRATCH, TASKS["brain"], scan, None, age_years=70, sex="M", prior=None))[
        0
    ], peak_bytes()
