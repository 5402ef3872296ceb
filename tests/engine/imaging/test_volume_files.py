import nibabel
import numpy as np
import pytest
import SimpleITK
from scipy.spatial.transform import Rotation

from greyzone import Refusal, load_volume
from greyzone.imaging.volume_files import write_nifti
from support.dicom import noise

RAS = np.array([[0, 0, 2.0, 10], [-0.5, 0, 0, 20], [0, 0.8, 0, 30], [0, 0, 0, 1]])


def value_at(volume, point_lps_mm):
    return volume.voxels[*volume.geometry.nearest_index(point_lps_mm)]


@pytest.mark.parametrize(
    ("kind", "name"), [(nibabel.Nifti1Image, "a.nii.gz"), (nibabel.Nifti1Pair, "a.hdr"), (nibabel.MGHImage, "a.mgz")]
)
def test_ras_files_are_read_into_lps(tmp_path, kind, name):
    nibabel.save(kind(noise(), RAS), tmp_path / name)
    # Voxel (1, 2, 3) is at RAS (16, 19.5, 31.6).
    assert value_at(load_volume(tmp_path), (-16, -19.5, 31.6)) == noise()[1, 2, 3]


@pytest.mark.parametrize("name", ["a.mha", "a.mhd", "a.nrrd"])
def test_itk_files_keep_their_geometry(tmp_path, name):
    image = SimpleITK.GetImageFromArray(noise())
    image.SetSpacing((0.5, 0.8, 2))
    image.SetOrigin((1, 2, 3))
    image.SetDirection((0, 1, 0, 0, 0, -1, -1, 0, 0))
    SimpleITK.WriteImage(image, tmp_path / name)
    assert value_at(load_volume(tmp_path), image.TransformIndexToPhysicalPoint((3, 2, 1))) == noise()[1, 2, 3]


def test_the_sform_wins_over_a_conflicting_qform_with_a_notice(tmp_path):
    image = nibabel.Nifti1Image(noise(), RAS)
    image.set_qform(np.eye(4), code=1)
    nibabel.save(image, tmp_path / "a.nii")
    volume = load_volume(tmp_path / "a.nii")
    assert value_at(volume, (-16, -19.5, 31.6)) == noise()[1, 2, 3]
    assert "disagree" in volume.notices[0]


def test_scaling_a_spare_axis_and_nan_are_handled(tmp_path):
    values = np.array([1.0, 2, 3, np.nan], np.float32).reshape(2, 2, 1, 1)
    image = nibabel.Nifti1Image(values, np.eye(4))
    image.header.set_slope_inter(10, -5)
    nibabel.save(image, tmp_path / "a.nii")
    volume = load_volume(tmp_path / "a.nii")
    assert volume.voxels.T.ravel().tolist() == [5, 15, 25, 5]
    assert "not numbers" in volume.notices[0]


def test_analyze_has_no_known_sides(tmp_path):
    nibabel.save(nibabel.AnalyzeImage(noise(), np.eye(4)), tmp_path / "a.hdr")
    assert not load_volume(tmp_path / "a.hdr").sides_known


def test_a_time_series_is_refused(tmp_path):
    nibabel.save(nibabel.Nifti1Image(noise((4, 4, 4, 3)), RAS), tmp_path / "a.nii")
    with pytest.raises(Refusal, match="3 volumes"):
        load_volume(tmp_path / "a.nii")


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.mha", "a.nrrd"])
def test_a_truncated_file_is_refused(tmp_path, name):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(noise()), path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(Refusal, match="damaged"):
        load_volume(path)


def test_what_is_written_reads_back_in_another_library(tmp_path):
    nibabel.save(nibabel.Nifti1Image(noise(), RAS), tmp_path / "a.nii")
    write_nifti(load_volume(tmp_path / "a.nii").upright(), tmp_path / "b.nii.gz")
    image = SimpleITK.ReadImage(tmp_path / "b.nii.gz")
    assert image[image.TransformPhysicalPointToIndex((-16, -19.5, 31.6))] == noise()[1, 2, 3]


@pytest.mark.parametrize("name", ["scan.mha", "scan.mhd", "scan.nrrd", "scan.nhdr"])
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("kind", [np.uint8, np.uint16, np.int32, np.float64])
def test_an_oblique_volume_that_itk_wrote_is_where_itk_puts_it(tmp_path, name, compressed, kind):
    voxels = np.arange(60).reshape(3, 4, 5).astype(kind)
    image = SimpleITK.GetImageFromArray(voxels)
    image.SetSpacing((0.5, 0.75, 2))
    image.SetOrigin((10, -20, 30))
    image.SetDirection(Rotation.from_euler("xyz", (20, 35, 100), degrees=True).as_matrix().ravel().tolist())
    SimpleITK.WriteImage(image, tmp_path / name, compressed)
    volume = load_volume(tmp_path / name)
    assert (volume.voxels == voxels).all()
    assert volume.geometry.to_lps((2, 1, 4)) == pytest.approx(image.TransformIndexToPhysicalPoint((4, 1, 2)))


@pytest.mark.parametrize("name", ["scan.mha", "scan.nrrd"])
def test_channels_and_missing_voxels_are_refused(tmp_path, name):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(np.ones((3, 4, 5, 2), np.int16), isVector=True), tmp_path / name)
    with pytest.raises(Refusal, match="2 volumes or channels"):
        load_volume(tmp_path / name)
    for compressed in (False, True):
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(noise()), tmp_path / name, compressed)
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-40])
        with pytest.raises(Refusal, match="damaged"):
            load_volume(tmp_path / name)


def test_an_nrrd_in_ras_is_read_into_lps_and_names_no_file_elsewhere(tmp_path):
    header = "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2 2 2\nencoding: raw\nspace: RAS\n"
    header += "space directions: (1,0,0) (0,2,0) (0,0,3)\nspace origin: (10,20,30)\n"
    (tmp_path / "scan.nrrd").write_bytes(f"{header}\n12345678".encode())
    assert load_volume(tmp_path / "scan.nrrd").geometry.to_lps((1, 1, 1)).tolist() == [-11, -22, 33]
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "scan.nhdr").write_text(f"{header}data file: ../scan.nrrd\n")
    with pytest.raises(Refusal, match="not a file beside it"):
        load_volume(tmp_path / "inner" / "scan.nhdr")
