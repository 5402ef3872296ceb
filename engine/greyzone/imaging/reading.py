"""Finds the series under any mix of folders, zips and files, and reads them."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from greyzone.domain.errors import Refusal
from greyzone.domain.scans import Acquisition, Identity, Skipped
from greyzone.imaging.sources import Opener, SourceFile, walk
from greyzone.imaging.volume import Volume
from greyzone.imaging.volume_files import data_files, read_volume_file, volume_suffix

# pydicom is imported on first use, since it would add half to the time that the window takes to open.
if TYPE_CHECKING:
    from greyzone.imaging.dicom.headers import Frame

# pydicom warns of every off-standard value, quoting it, and names and ids must not reach a log.
warnings.filterwarnings("ignore", module="pydicom")


@dataclass(frozen=True)
class FoundSeries:
    """A series whose voxels have not been read yet."""

    files: tuple[SourceFile, ...]
    identity: Identity = field(default_factory=Identity)
    acquisition: Acquisition = field(default_factory=Acquisition)
    frames: tuple["Frame", ...] = ()

    def read(self, skipped: list[Skipped]) -> Volume:
        from greyzone.imaging.dicom.assembly import assemble

        return assemble(list(self.frames), skipped) if self.frames else read_volume_file(self.files[0])


def find_series(sources: Iterable[SourceFile], skipped: list[Skipped]) -> list[FoundSeries]:
    """Reads headers only. Each file that is not part of a scan is added to `skipped`, with the reason."""
    from greyzone.imaging.dicom.headers import HeaderReader
    from greyzone.imaging.dicom.stacks import sort_into_stacks

    found, frames, headers, others = [], [], HeaderReader(), []
    with Opener() as opener:
        for source in sources:
            if volume_suffix(source.name):
                found.append(FoundSeries((source,)))
                continue
            try:
                with opener.open(source) as file:
                    frames += headers.frames(source, file)
            except Refusal as error:
                others.append(Skipped(str(source), str(error)))
            except Exception as error:  # pydicom has no one error for a damaged header.
                others.append(Skipped(str(source), f"the file cannot be read ({error})"))
    companions = {path for series in found for path in data_files(series.files[0])}
    skipped += [other for other in others if other.path not in companions]
    for stack in sort_into_stacks(frames):
        files = tuple(dict.fromkeys(frame.source for frame in stack))
        found.append(FoundSeries(files, stack[0].layout.identity, stack[0].layout.acquisition, tuple(stack)))
    return found


def find_in_scan(scan: Path) -> list[FoundSeries]:
    """The series of one study, largest first. More than one study is refused rather than guessed at."""
    skipped: list[Skipped] = []
    found = find_series(walk([scan], skipped), skipped)
    if not found:
        raise Refusal(f"Cannot read {scan}: {skipped[0].reason if skipped else 'it holds no files'}.")
    if stacks := [series for series in found if series.frames]:
        studies = {(series.identity.patient_id, series.identity.study_uid) for series in stacks}
        if len(studies) > 1:
            raise Refusal(f"Cannot read {scan}: it holds {len(studies)} studies. Give the folder of one, or import it.")
        return sorted(stacks, key=lambda series: (series.acquisition.localizer, -len(series.frames)))
    if len(found) > 1:
        raise Refusal(f"Cannot read {scan}: it holds {len(found)} volume files. Give one of them.")
    return found


def read_in_scan(scan: Path, series: FoundSeries) -> Volume:
    try:
        return series.read([])
    except Refusal as error:
        raise Refusal(f"Cannot read {scan}: {error}.") from error


def load_volume(scan: str | PathLike[str]) -> Volume:
    """Reads a DICOM folder, a zip or a volume file into memory. Of several series in a study, reads the largest.

    Raises `Refusal` with the cause where nothing can be read. Irregularities are listed in `Volume.notices`.
    """
    main, *others = find_in_scan(Path(scan))
    volume = read_in_scan(Path(scan), main)
    if others:
        notice = f"The study holds {len(others) + 1} stacks of images; the largest was read."
        return replace(volume, notices=(*volume.notices, notice))
    return volume
