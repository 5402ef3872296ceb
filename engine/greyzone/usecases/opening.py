"""Reopens an imported series: from the cache while its files are unchanged, and never with stale voxels."""

from contextlib import suppress
from dataclasses import dataclass, replace

from greyzone.domain.errors import Refusal, SourceUnavailable
from greyzone.domain.records import Series
from greyzone.imaging.reading import find_series
from greyzone.imaging.sources import SourceFile, stamp
from greyzone.imaging.volume import Volume
from greyzone.imaging.volume_files import data_files
from greyzone.usecases.desk import Desk
from greyzone.workspace import catalogue

_WAY_OUT = "Its findings and labels are safe. Import the files from where they are now, and they are relinked."


@dataclass(frozen=True)
class OpenSeries:
    patient_id: int
    study_id: int
    series_id: int
    volume: Volume


def source_now(files: tuple[SourceFile, ...]) -> catalogue.Source:
    return catalogue.Source(files, stamp([*(file.path for file in files), *(data_files(files[0]) if files else ())]))


def open_series(desk: Desk, series: Series) -> Volume:
    source = catalogue.source_of(desk.database, series.id)
    if not source.files:
        raise SourceUnavailable("This case came from a table of measurements, and has no image.")
    try:
        now = source_now(source.files)
    except OSError as error:
        raise SourceUnavailable(f"The scan is no longer at {error.filename}. {_WAY_OUT}") from error
    if now.stamp == source.stamp and (cached := desk.cache.get(series.digest)):
        # The cache is keyed by voxels, which two series can share.
        return replace(Volume.from_header(*cached), acquisition=series.summary.acquisition)
    for found in find_series(source.files, []):
        with suppress(Refusal):
            volume = found.read([])
            if volume.digest() == series.digest:
                desk.cache.put(series.digest, volume.voxels, volume.header())
                catalogue.set_source(desk.database, series.id, now)
                return volume
    raise SourceUnavailable(f"The scan at {source.files[0].path} has changed since it was imported. {_WAY_OUT}")
