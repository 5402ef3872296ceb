import shutil

import imagecodecs
import numpy as np
from pydicom import Dataset, FileMetaDataset, dcmread, dcmwrite, uid
from pydicom.encaps import encapsulate

AXIAL = (1, 0, 0, 0, 1, 0)
ENCODERS = {
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda words: imagecodecs.jpeg2k_encode(words, level=0, codecformat="j2k"),
    uid.JPEGLosslessSV1: lambda words: imagecodecs.jpeg8_encode(words, lossless=True, bitspersample=16),
}


def image(words, position, number, syntax=uid.ExplicitVRLittleEndian, **tags):
    """One CT image. A tag given as None is left out."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax if syntax != uid.RLELossless else uid.ExplicitVRLittleEndian
    values = {
        "SOPClassUID": uid.CTImageStorage,
        "SOPInstanceUID": uid.generate_uid(),
        "StudyInstanceUID": "1.2.3",
        "SeriesInstanceUID": "1.2.3.4",
        "FrameOfReferenceUID": "1.2.3.5",
        "Modality": "CT",
        "PatientID": "P1",
        "StudyDate": "20240102",
        "InstanceNumber": number,
        "ImagePositionPatient": position and [f"{value:.6g}" for value in position],
        "ImageOrientationPatient": list(AXIAL),
        "PixelSpacing": [1, 1],
        "Rows": words.shape[0],
        "Columns": words.shape[1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": int(words.dtype.kind == "i"),
    }
    for keyword, value in (values | tags).items():
        if value is not None:
            setattr(dataset, keyword, value)
    if syntax in ENCODERS:
        dataset.PixelData = encapsulate([bytes(ENCODERS[syntax](words.view(np.uint16)))])
    else:
        dataset.PixelData = words.byteswap().tobytes() if syntax == uid.ExplicitVRBigEndian else words.tobytes()
    if syntax == uid.RLELossless:
        dataset.compress(syntax, encoding_plugin="pydicom")
    return dataset


def save(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    dcmwrite(path, dataset, enforce_file_format=True)
    return path


def write_series(folder, voxels, positions=None, *, prefix="", each=lambda index: {}, **tags):
    """Slices 2 mm apart unless `positions` says otherwise. `each` gives the tags that differ by slice."""
    positions = positions or [(0, 0, 2 * index) for index in range(len(voxels))]
    for index, (words, position) in enumerate(zip(voxels, positions, strict=True)):
        dataset = image(np.ascontiguousarray(words), position, index + 1, **tags | each(index))
        save(dataset, folder / f"{prefix}{index:04d}")
    return folder


def write_volume(folder, volume, **tags):
    """A `Volume` as a DICOM series."""
    grid = volume.geometry
    _, down, across = grid.steps_lps_mm / grid.spacing_mm[:, None]
    return write_series(
        folder,
        np.rint(volume.voxels).astype(np.int16),
        [tuple(grid.to_lps((index, 0, 0))) for index in range(grid.shape[0])],
        ImageOrientationPatient=[f"{cosine:.7f}" for cosine in (*across, *down)],
        PixelSpacing=[f"{side:.6f}" for side in grid.spacing_mm[1:]],
        **{"StudyInstanceUID": uid.generate_uid(), "SeriesInstanceUID": uid.generate_uid()} | tags,
    )


def noise(shape=(5, 12, 10), seed=0):
    return np.random.default_rng(seed).integers(-1000, 2000, shape).astype(np.int16)


def enhanced(folder):
    """Rewrites a folder of CT images as one enhanced multi-frame file."""
    images = [dcmread(path) for path in sorted(folder.iterdir())]

    def item(**values):
        (dataset := Dataset()).update(values)
        return [dataset]

    first = images[0]
    first.SharedFunctionalGroupsSequence = item(
        PixelMeasuresSequence=item(PixelSpacing=first.PixelSpacing, SliceThickness=first.get("SliceThickness")),
        PlaneOrientationSequence=item(ImageOrientationPatient=first.ImageOrientationPatient),
        PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=-1000),
    )
    first.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=item(ImagePositionPatient=own.ImagePositionPatient))[0] for own in images[::-1]
    ]
    first.PixelData = (np.stack([own.pixel_array for own in images[::-1]]) + 1000).tobytes()
    first.NumberOfFrames, first.SOPClassUID = len(images), uid.EnhancedCTImageStorage
    del first.ImagePositionPatient, first.ImageOrientationPatient, first.PixelSpacing
    shutil.rmtree(folder)
    save(first, folder / "enhanced")
    return folder
