import highdicom
import numpy as np
import pytest
from pydicom import dcmread, uid
from pydicom.sr.codedict import codes

from greyzone import load_volume
from greyzone.domain.assessment import Subject
from greyzone.domain.calls import Strategy
from greyzone.domain.errors import Refusal
from greyzone.imaging.geometry import Geometry
from greyzone.usecases import comparing, reviewing, signing
from greyzone.usecases.desk import Desk
from greyzone.usecases.dicom_results import dicom_objects, write_dicom
from greyzone.usecases.intake import analyse_unasked, import_paths
from support.dicom import enhanced, write_volume
from support.results import errors_in, outside_tool, points_of_segment, same_voxels
from support.scans import ball_mask, balls
from support.studies import LARGE, NAME, PATIENT, SMALL, marked, opened, write_study

GRIDS = {
    "axial": np.diag([1.25, 0.7, 0.7])[:, ::-1],
    "prone and feet first": np.diag([-1.25, -0.6, 0.8])[:, ::-1],
    "tilted": np.array([[0, 0, 1.25], [0, 0.7 * np.cos(0.3), -0.7 * np.sin(0.3)], [0.7, 0, 0]]),
}


def signed_files(desk, study_id, folder, comment=""):
    signing.sign(desk, signing.draft(desk, study_id, Strategy.SENSITIVE), comment)
    return write_dicom(dicom_objects(desk, study_id), folder)


def outlines(desk, patient_id):
    findings = sorted(desk.chart(patient_id).findings, key=lambda finding: -finding.measurements["volume_mm3"])
    return [desk.sample(finding.outline_id).outline.nonzero_lps_mm() for finding in findings]


@pytest.mark.parametrize("kind", [*GRIDS, "multi-frame"])
def test_a_seg_is_valid_and_comes_back_voxel_for_voxel(desk, tmp_path, kind):
    scan = write_study(
        tmp_path / "scan", grid=Geometry.centred((48, 81, 75), (0, 0, 0), GRIDS.get(kind, GRIDS["axial"]))
    )
    scan = enhanced(scan) if kind == "multi-frame" else scan
    study, _ = marked(desk, scan)
    seg, report = signed_files(desk, study.study_id, tmp_path / "out")
    for number, points in enumerate(outlines(desk, study.patient_id), start=1):
        assert same_voxels(points_of_segment(dcmread(seg), number), points)
    with Desk(tmp_path / "other") as other:
        imported = import_paths(other, [seg, scan], None)
        assert (imported.imported, imported.skipped) == (3, [])
        assert all(finding.provisional for finding in other.chart(1).findings)
        assert all(map(same_voxels, outlines(other, 1), outlines(desk, study.patient_id)))
        assert import_paths(other, [seg], None).already_present == 2
    assert errors_in(seg) + errors_in(report) == []


def test_an_sr_states_what_was_signed_in_standard_codes(desk, tmp_path):
    study, (large, _) = marked(desk, write_study(tmp_path / "scan"))
    reviewing.answer(desk, study.patient_id, Subject.FINDING, large, {"lobe": "RUL"})
    seg, path = signed_files(desk, study.study_id, tmp_path / "out")
    report = highdicom.sr.srread(path)
    group = report.content.get_volumetric_roi_measurement_groups(finding_type=codes.SCT.Nodule)[0]
    assert group.get_measurements(codes.SCT.Volume)[0].value == pytest.approx(np.pi / 6 * 12**3, rel=0.2)
    assert (group.finding_sites[0].value.value, group.finding_sites[0].laterality) == ("42400003", codes.SCT.Right)
    assert group.tracking_uid == dcmread(seg).SegmentSequence[0].TrackingUID
    assert (report.VerificationFlag, report.PatientName, dcmread(seg).PatientName) == ("VERIFIED", NAME, NAME)
    code, dump = outside_tool("dsrdump", "+Pl", path)
    assert code == 0
    assert all(words in dump for words in ("Imaging Measurement Report", "Long Axis", "first reader"))
    assert not [line for line in dump.splitlines() if line.startswith(("E:", "F:"))]

    before = [own.read_bytes() for own in (seg, path)]
    *same, _, addendum = signed_files(desk, study.study_id, tmp_path / "again", "A correction.")
    assert [own.read_bytes() for own in same] == before
    predecessor = dcmread(addendum).PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
    assert predecessor.ReferencedSOPInstanceUID == report.SOPInstanceUID
    assert errors_in(addendum) == []


def test_a_lesion_keeps_its_tracking_uid_across_visits(desk, tmp_path):
    (first, (lesion,)), (second, (again,)) = (
        marked(desk, write_study(tmp_path / date, date), [LARGE]) for date in ("20240310", "20250310")
    )
    comparing.relink(desk, first.patient_id, lesion, second.study_id, again)
    segs = [signed_files(desk, own.study_id, tmp_path / "out")[0] for own in (first, second)]
    assert len({dcmread(seg).SegmentSequence[0].TrackingUID for seg in segs}) == 1


def test_a_clear_study_has_an_sr_alone_and_a_draft_has_nothing(desk, tmp_path):
    study = opened(desk, write_study(tmp_path / "scan"))
    reviewing.state_clear(desk, study.patient_id, study.study_id)
    with pytest.raises(Refusal, match="Sign it first"):
        dicom_objects(desk, study.study_id)
    (report,) = signed_files(desk, study.study_id, tmp_path / "out")
    assert errors_in(report) == []


def test_a_real_chest_with_stripped_headers_gives_valid_objects(desk, data, tmp_path):
    study, _ = marked(desk, data / "lidc-scans" / "LIDC-IDRI-0003.zip", [(72.25, 77.11, -191.5)])
    seg, report = signed_files(desk, study.study_id, tmp_path / "out")
    assert same_voxels(points_of_segment(dcmread(seg), 1), outlines(desk, study.patient_id)[0])
    assert errors_in(seg) + errors_in(report) == []


def test_hippocampi_go_out_and_come_back_on_their_own_sides(desk, data, tmp_path):
    head = load_volume(data / "brain-heads" / "aomic-0001.nii.gz")
    scan = write_volume(tmp_path / "head", scaled(head), Modality="MR", SOPClassUID=uid.MRImageStorage, **PATIENT)
    analyse_unasked(desk, import_paths(desk, [scan], None))
    with pytest.raises(Refusal, match="No head has been accepted"):
        signed_files(desk, 1, tmp_path / "out")
    comparing.accept(desk, 1, 1, [1])
    seg, report = signed_files(desk, 1, tmp_path / "out")
    left, right = (points_of_segment(dcmread(seg), number)[:, 0].mean() for number in (1, 2))
    assert left > right + 30
    with Desk(tmp_path / "other") as other:
        assert not import_paths(other, [scan, seg], None).skipped
        for side in ("left_mm3", "right_mm3"):
            sent, back = (own.chart(1).findings[0].measurements[side] for own in (desk, other))
            assert back == pytest.approx(sent, rel=0.03)
    assert errors_in(seg) + errors_in(report) == []


def scaled(volume):
    return type(volume)(volume.voxels / volume.voxels.max() * 4000, volume.geometry)


def another_programs_seg(scan, path, masks, kind="BINARY"):
    """`masks` maps a label, a category and a type to a mask."""
    images = [dcmread(file) for file in sorted(scan.iterdir())]
    for image in images:
        image.update({"StudyID": "", "AccessionNumber": "", "StudyTime": "", "ReferringPhysicianName": ""})
    described = [highdicom.seg.SegmentDescription(k, *terms, "MANUAL") for k, terms in enumerate(masks, start=1)]
    pixels = np.stack(list(masks.values()), axis=-1).astype(float if kind == "FRACTIONAL" else np.uint8)
    details = (uid.generate_uid(), 1, uid.generate_uid(), 1, "Maker", "Detector", "1", "1")
    highdicom.seg.Segmentation(images, pixels, kind, described, *details).save_as(path)
    return path


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_another_programs_detections_become_findings_that_wait_to_be_accepted(desk, tmp_path, kind):
    scan, grid = write_study(tmp_path / "scan"), balls().geometry
    both = ball_mask(grid, LARGE, 12).voxels | ball_mask(grid, SMALL, 7).voxels
    masks = {
        ("Lung", codes.SCT.AnatomicalStructure, codes.SCT.Lung): 1 - both,
        ("Segment_1", codes.SCT.Tissue, codes.SCT.Tissue): both,
    }
    seg = another_programs_seg(scan, tmp_path / "found.dcm", masks, kind)
    assert "not in the workspace" in import_paths(desk, [seg], None).skipped[0].reason
    (skipped,) = import_paths(desk, [scan, seg], None).skipped
    assert skipped.path.endswith("Lung")
    assert all(
        map(
            same_voxels,
            outlines(desk, 1),
            [ball_mask(grid, *own).nonzero_lps_mm() for own in ((LARGE, 12), (SMALL, 7))],
        )
    )
    first = desk.chart(1).findings[0]
    assert first.answers["found_by"] == "Detector"
    comparing.accept(desk, 1, first.lesion_id, [1])
    report = signing.sign(desk, signing.draft(desk, 1, Strategy.SENSITIVE))
    assert [finding.outline_id for finding in report.findings] == [first.outline_id]
    assert "1 automatic finding that nobody accepted" in report.impression[-1].text

    seg.write_bytes(seg.read_bytes()[:-3000])
    assert "cannot be read" in import_paths(desk, [seg], None).skipped[0].reason
