"""Turns another program's DICOM Segmentation into findings, which are provisional until a reader accepts them."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from greyzone.domain.assessment import Subject
from greyzone.domain.errors import Refusal
from greyzone.exchange.seg_reading import SegFile
from greyzone.imaging.masks import mask_on
from greyzone.imaging.sources import SourceFile
from greyzone.imaging.volume import Volume
from greyzone.tasks.registry import TASKS
from greyzone.usecases.desk import Desk
from greyzone.usecases.importing import ImportReport
from greyzone.usecases.opening import open_series
from greyzone.usecases.outlining import marked_already, read_in_study
from greyzone.workspace import catalogue

LARGEST_LESION_MM = 120
MOST_LESIONS = 500
_APART_MM = 6.0
"""Pieces of one segment that are further apart than this are separate lesions."""


def import_segmentation(desk: Desk, source: SourceFile, report: ImportReport) -> None:
    seg = SegFile(source)
    if not (place := catalogue.find_series(desk.database, seg.study_uid, seg.series_uids)):
        raise Refusal("it is a segmentation of a scan that is not in the workspace; import the scan with it")
    patient_id, study_id, series_id = place
    study = desk.chart(patient_id).study(study_id)
    task, volume = TASKS[study.task], open_series(desk, study.series_by_id(series_id))
    task.check(volume)
    labelled = []
    for terms, mask in seg.masks(volume.geometry):
        if label := task.label_for_segment(terms):
            labelled.append((terms.label, label, mask))
        else:
            report.set_aside(f"{source}, {terms.label}", f"it is not something that the {task.name} task assesses")
    if not labelled:
        raise Refusal("it has no segment to assess")
    if task.needs_mark:
        outlines = [(name, piece) for name, _, mask in labelled for piece in _pieces(mask)]
    else:
        labels = np.zeros(volume.geometry.shape, np.uint8)
        for _, label, mask in labelled:
            labels[mask_on(mask, volume.geometry) > 0] = label
        outlines = [("", Volume(labels, volume.geometry))]
    report.studies[study_id] = patient_id
    for name, mask in outlines:
        try:
            if task.needs_mark and (np.ptp(mask.nonzero_lps_mm(), axis=0) > LARGEST_LESION_MM).any():
                raise Refusal(f"it is over {LARGEST_LESION_MM} mm across, so it is not a {task.wording.finding}")
            sample, chart = task.sample_from_mask(volume, mask), desk.chart(patient_id)
        except Refusal as error:
            report.set_aside(f"{source}, {name}".rstrip(", "), str(error))
            continue
        if marked_already(desk, chart, study_id, sample) or (chart.findings_in(study_id) and not task.needs_mark):
            report.already_present += 1
            continue
        reading = read_in_study(desk, chart, chart.study(study_id), sample)
        with desk.act(patient_id, "import a segment", undoable=False) as action:
            finding_id, _ = action.add_finding(series_id, reading)
            heads = (f.lesion_id for f in chart.findings if chart.study(f.study_id).task == study.task)
            action.match(
                finding_id if task.needs_mark else next(heads, finding_id), study_id, finding_id, accepted=False
            )
            action.answer(Subject.FINDING, finding_id, "found_by", seg.program)
            action.reopen(chart.study(study_id))
        report.imported += 1


def _pieces(mask: Volume) -> Iterator[Volume]:
    reach = 2 * (_APART_MM / 2 // mask.geometry.spacing_mm).astype(int) + 1
    groups, count = ndimage.label(ndimage.maximum_filter(mask.voxels, reach), np.ones((3, 3, 3)))
    if count > MOST_LESIONS:
        raise Refusal(f"one segment has {count:,} pieces, which is over the limit of {MOST_LESIONS}")
    for number, box in enumerate(ndimage.find_objects(groups), start=1):
        yield Volume(mask.voxels[box] * (groups[box] == number), mask.geometry.cropped(box))
