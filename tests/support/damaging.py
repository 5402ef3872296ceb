"""Imports seeded truncations and corruptions of every kind of file, with 1.5 GB to spare."""

import random
import resource
import shutil
import sys
from pathlib import Path

import psutil
import SimpleITK
from pydicom import uid

from greyzone.domain.calls import Strategy
from greyzone.imaging.volume_files import write_nifti
from greyzone.usecases import signing
from greyzone.usecases.desk import Desk
from greyzone.usecases.dicom_results import dicom_objects, write_dicom
from greyzone.usecases.intake import import_paths
from support.dicom import enhanced, noise, write_series
from support.scans import balls
from support.studies import LARGE, marked, write_study
from support.workspaces import strict_brain_table

_DAMAGES_EACH, _SPARE_BYTES, _HEADER_BYTES = 30, 1_500_000_000, 1200


def originals(desk, folder):
    for syntax in (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.JPEGLSLossless, uid.JPEG2000Lossless):
        yield write_series(folder / syntax, noise(), syntax=syntax) / "0002"
    yield enhanced(write_series(folder / "enhanced", noise())) / "enhanced"
    yield Path(shutil.make_archive(folder / "packed", "zip", folder / uid.ExplicitVRLittleEndian))
    small = balls().cropped((slice(0, 6), slice(0, 8), slice(0, 8)))
    for name in ("scan.nii", "scan.nii.gz"):
        write_nifti(small, folder / name)
        yield folder / name
    for name in ("scan.mha", "scan.nrrd"):
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(small.voxels), folder / name)
        yield folder / name
    yield strict_brain_table(folder / "table.csv", 3, 1)
    study, _ = marked(desk, write_study(folder / "study"), [LARGE])
    signing.sign(desk, signing.draft(desk, study.study_id, Strategy.SENSITIVE))
    yield write_dicom(dicom_objects(desk, study.study_id), folder)[0]


def damaged(content, choose):
    if choose.random() < 0.25:
        return content[: choose.randrange(len(content))]
    content = bytearray(content)
    for _ in range(choose.randint(1, 4)):
        place = choose.randrange(len(content) if choose.random() < 0.5 else min(len(content), _HEADER_BYTES))
        content[place] = choose.choice([0, 0x39, 0x7F, 0xFF, choose.randrange(256)])
    return content


def main(folder):
    choose, outcomes = random.Random(0), []
    with Desk(folder / "workspace") as desk:
        paths = list(originals(desk, folder))
        limit = psutil.Process().memory_info().vms + _SPARE_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        for path in paths:
            content = path.read_bytes()
            for _ in range(_DAMAGES_EACH):
                path.write_bytes(damaged(content, choose))
                report = import_paths(desk, [path if path.parent == folder else path.parent], None)
                assert report.imported or report.already_present or report.skipped
                assert all(item.reason for item in report.skipped)
                outcomes.append(bool(report.skipped))
    print(outcomes.count(False), outcomes.count(True))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
