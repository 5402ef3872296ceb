"""Checks of SEG and SR that do not go through Greyzone's own reader."""

import shutil
import subprocess

import numpy as np
import pytest


def outside_tool(name, *arguments):
    if not shutil.which(name):
        pytest.skip(f"needs {name}, from Debian's dicom3tools or dcmtk")
    done = subprocess.run([name, *map(str, arguments)], capture_output=True, text=True, errors="replace")
    return done.returncode, done.stdout + done.stderr


def errors_in(path):
    return [line for line in outside_tool("dciodvfy", path)[1].splitlines() if line.startswith("Error")]


def points_of_segment(seg, number):
    """The LPS centre of each voxel, straight from the standard's equation."""
    shared, points = seg.SharedFunctionalGroupsSequence[0], []
    across, down = np.reshape(shared.PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3)).astype(float)
    steps = np.array([down, across]) * np.array(shared.PixelMeasuresSequence[0].PixelSpacing, float)[:, None]
    frames = seg.pixel_array.reshape(-1, seg.Rows, seg.Columns)
    for groups, pixels in zip(seg.PerFrameFunctionalGroupsSequence, frames, strict=True):
        if (groups.get("SegmentIdentificationSequence") or shared.SegmentIdentificationSequence)[
            0
        ].ReferencedSegmentNumber == number:
            points += [
                np.array(groups.PlanePositionSequence[0].ImagePositionPatient, float) + np.argwhere(pixels) @ steps
            ]
    return np.vstack(points)


def same_voxels(first_points, second_points):
    from scipy.spatial import KDTree

    return len(first_points) == len(second_points) and KDTree(first_points).query(second_points)[0].max() < 0.01
