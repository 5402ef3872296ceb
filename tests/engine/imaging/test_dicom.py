import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset, uid

from greyzone import Refusal, load_volume
from greyzone.imaging.reading import find_series
from greyzone.imaging.sources import walk
from greyzone.tasks.sample import Sample
from support.dicom import image, noise, save, write_series
from support.scans import ball_mask

SYNTAXES = [
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
]


def stacks_in(folder):
    skipped = []
    return [series.read(skipped) for series in find_series(walk([folder], skipped), skipped)], skipped


@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_every_transfer_syntax_gives_the_same_voxels(tmp_path, syntax):
    write_series(tmp_path, noise(), syntax=syntax, RescaleSlope=1, RescaleIntercept=-24)
    np.testing.assert_array_equal(load_volume(tmp_path).voxels, noise() - 24)


def test_order_and_spacing_come_from_positions_not_numbers_or_thickness(tmp_path):
    order = [3, 0, 4, 1, 2]
    write_series(tmp_path, noise()[order], [(5, 6, 1.5 * k) for k in order], SliceThickness=3, PixelSpacing=[0.5, 0.8])
    volume = load_volume(tmp_path)
    np.testing.assert_array_equal(volume.voxels, noise())
    np.testing.assert_allclose(volume.geometry.to_lps((2, 1, 1)), (5.8, 6.5, 3.0))
    assert volume.image_number((5, 6, 0)) == 2


@pytest.mark.parametrize("syntax", SYNTAXES[:2], ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize("undefined_length", [False, True])
def test_a_position_inside_a_sequence_is_not_the_image_s(tmp_path, syntax, undefined_length):
    for index, words in enumerate(noise()):
        dataset, item = image(words, (0, 0, 2 * index), index, syntax), Dataset()
        item.ImagePositionPatient = [9, 9, -index]
        dataset.RequestAttributesSequence = [item]
        dataset["RequestAttributesSequence"].is_undefined_length = undefined_length
        item.is_undefined_length_sequence_item = undefined_length
        save(dataset, tmp_path / str(index))
    volume = load_volume(tmp_path)
    np.testing.assert_array_equal(volume.voxels, noise())
    assert volume.slices.positions_mm == (0, 2, 4, 6, 8)


def test_a_cd_is_read_by_content_and_the_rest_is_listed(tmp_path):
    write_series(tmp_path / "DICOM" / "日本" / "é", noise())
    (tmp_path / "report.xml").write_text("<report/>")
    save(image(noise()[0], None, 1, Rows=None, Modality="SR"), tmp_path / "DICOMDIR")
    volumes, skipped = stacks_in(tmp_path)
    np.testing.assert_array_equal(volumes[0].voxels, noise())
    assert sorted(item.path.rsplit("/", 1)[1] for item in skipped) == ["DICOMDIR", "report.xml"]


def test_a_zip_is_read_in_place_even_with_names_that_climb_out(tmp_path):
    with zipfile.ZipFile(tmp_path / "scan.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in write_series(tmp_path / "files", noise()).iterdir():
            archive.writestr(f"../outside/{path.name}", path.read_bytes())
    np.testing.assert_array_equal(load_volume(tmp_path / "scan.zip").voxels, noise())
    assert not (tmp_path.parent / "outside").exists()


def test_a_tilted_gantry_keeps_the_volume_of_a_sphere(tmp_path):
    cos, sin = np.cos(np.radians(25)), np.sin(np.radians(25))
    orientation = [1, 0, 0, 0, f"{cos:.6f}", f"{-sin:.6f}"]
    positions = [(0, 0, z) for z in range(50)]
    write_series(tmp_path, noise((50, 40, 40)), positions, ImageOrientationPatient=orientation, GantryDetectorTilt=-25)
    grid = load_volume(tmp_path).geometry
    np.testing.assert_allclose(grid.to_lps((10, 20, 0)), (0, 20 * cos, 10 - 20 * sin), atol=1e-3)
    assert ball_mask(grid, (20, 18, 16), 20).voxels.sum() * grid.voxel_mm3 == pytest.approx(4189, rel=0.01)


def test_slices_stay_at_true_positions_and_nothing_is_measured_across_a_gap(tmp_path):
    heights = [0, 2, 4, 6, 8, 14, 16, 18]
    write_series(tmp_path, noise((8, 12, 12)), [(0, 0, z) for z in heights])
    volume = load_volume(tmp_path)
    np.testing.assert_array_equal(volume.voxels[[z // 2 for z in heights]], noise((8, 12, 12)))
    assert volume.image_number((0, 0, 10)) is None
    assert Sample.cut(volume, ball_mask(volume.geometry, (6, 6, 3), 5)).mask.any()
    for height in (6, 11):
        with pytest.raises(Refusal, match=r"missing between z = 8\.0 and 14\.0"):
            Sample.cut(volume, ball_mask(volume.geometry, (6, 6, height), 5))


@pytest.mark.parametrize("decimals", [1, 2])
def test_rounded_positions_are_not_a_gap(tmp_path, decimals):
    write_series(tmp_path, noise((40, 4, 4)), [(0, 0, round(0.625 * k, decimals)) for k in range(40)])
    volume = load_volume(tmp_path)
    assert (volume.notices, volume.geometry.shape[0]) == ((), 40)
    assert volume.geometry.spacing_mm[0] == pytest.approx(0.625, abs=0.002)


def test_a_second_copy_of_the_files_is_one_series(tmp_path):
    for path in list(write_series(tmp_path / "a", noise()).iterdir()):
        (tmp_path / f"copy{path.name}").write_bytes(path.read_bytes())
    assert [volume.geometry.shape for volume in stacks_in(tmp_path)[0]] == [(5, 12, 10)]


@pytest.mark.parametrize("tag", ["AcquisitionNumber", "EchoNumbers", "TemporalPositionIdentifier"])
def test_two_images_at_each_position_are_two_stacks(tmp_path, tag):
    for repeat in (1, 2):
        write_series(tmp_path, noise(seed=repeat), prefix=f"{repeat}-", **{tag: repeat})
    volumes, _ = stacks_in(tmp_path)
    np.testing.assert_array_equal([volume.voxels for volume in volumes], [noise(seed=1), noise(seed=2)])


@pytest.mark.parametrize(("modality", "sizes"), [("CT", [12, 12]), ("MR", [24])])
def test_interleaved_acquisitions_are_two_breath_holds_on_ct_and_one_image_on_mri(tmp_path, modality, sizes):
    for repeat in (1, 2):
        positions = [(0, 0, 2 * index + repeat) for index in range(12)]
        tags = {"Modality": modality, "AcquisitionNumber": repeat}
        write_series(tmp_path, noise((12, 4, 4), seed=repeat), positions, prefix=f"{repeat}-", **tags)
    assert [len(volume.voxels) for volume in stacks_in(tmp_path)[0]] == sizes


def test_consecutive_acquisitions_are_one_stack(tmp_path):
    write_series(tmp_path, voxels := noise((12, 4, 4)), each=lambda index: {"AcquisitionNumber": index // 2})
    np.testing.assert_array_equal(load_volume(tmp_path).voxels, voxels)


def test_a_localizer_inside_a_series_is_kept_apart(tmp_path):
    write_series(tmp_path, noise())
    save(image(noise()[0], (0, 0, 0), 9, ImageOrientationPatient=[1, 0, 0, 0, 0, -1]), tmp_path / "scout")
    np.testing.assert_array_equal(load_volume(tmp_path).voxels, noise())


def test_images_without_geometry_can_be_viewed_but_not_measured(tmp_path):
    write_series(tmp_path, noise(), ImagePositionPatient=None)
    volume = load_volume(tmp_path)
    np.testing.assert_array_equal(volume.voxels, noise())
    assert "no position" in volume.unmeasurable


def test_each_slice_has_its_own_rescale(tmp_path):
    write_series(tmp_path, noise(), Modality="MR", each=lambda k: {"RescaleSlope": k + 0.5, "RescaleIntercept": k})
    steps = np.arange(5)[:, None, None]
    np.testing.assert_allclose(load_volume(tmp_path).voxels, noise() * (steps + 0.5) + steps)


def test_unsigned_values_beyond_int16_do_not_wrap(tmp_path):
    write_series(tmp_path, np.full((2, 4, 4), 60_000, np.uint16), RescaleSlope=1, RescaleIntercept=-1024)
    assert (load_volume(tmp_path).voxels == 58_976).all()


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLSLossless, uid.DeflatedExplicitVRLittleEndian])
def test_unused_high_bits_of_signed_data_are_ignored(tmp_path, syntax):
    dirty = ((noise().view(np.uint16) & 0x0FFF) | 0x5000).view(np.int16)
    write_series(tmp_path, dirty, syntax=syntax, BitsStored=12, HighBit=11)
    np.testing.assert_array_equal(load_volume(tmp_path).voxels, noise())


def test_padding_is_air(tmp_path):
    words = np.tile(np.array([-2000, -3024, 1500, 40, -1030, 0], np.int16), (2, 2, 1))
    for index, plane in enumerate(words):
        dataset = image(plane, (0, 0, index), index)
        dataset.add_new("PixelPaddingValue", "SS", 1500)
        save(dataset, tmp_path / str(index))
    assert load_volume(tmp_path).voxels[0, 0].tolist() == [-1024, -1024, -1024, 40, -1030, 0]


def test_monochrome1_is_inverted_for_display_only(tmp_path):
    volume = load_volume(write_series(tmp_path, noise(), PhotometricInterpretation="MONOCHROME1"))
    np.testing.assert_array_equal(volume.voxels, noise())
    assert volume.inverted


@pytest.mark.parametrize("syntax", SYNTAXES[:2] + SYNTAXES[4:], ids=lambda syntax: syntax.keyword)
def test_a_truncated_slice_is_named_and_counted_as_missing(tmp_path, syntax):
    damaged = write_series(tmp_path, noise(), syntax=syntax) / "0002"
    damaged.write_bytes(damaged.read_bytes()[:-60])
    (volume,), skipped = stacks_in(tmp_path)
    assert [item.path for item in skipped] == [str(damaged)]
    assert volume.slices.gaps_mm == ((2.0, 6.0),)


def test_a_header_that_claims_a_huge_image_is_refused_before_reading(tmp_path):
    write_series(tmp_path, noise(), Rows=65_000, Columns=65_000)
    with pytest.raises(Refusal, match="over the limit"):
        load_volume(tmp_path)


def test_two_studies_in_one_folder_are_not_guessed_between(tmp_path):
    for study in ("1.1", "1.2"):
        write_series(tmp_path / study, noise(), StudyInstanceUID=study)
    with pytest.raises(Refusal, match="2 studies"):
        load_volume(tmp_path)


@pytest.fixture(scope="module")
def one_file(tmp_path_factory):
    path = save(image(noise()[0], (0, 0, 0), 1, SOPInstanceUID="1.2"), tmp_path_factory.mktemp("damaged") / "slice")
    return path, path.read_bytes()


@given(cut=st.integers(0, 900), place=st.integers(0, 600), value=st.integers(0, 255))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(one_file, cut, place, value):
    path, whole = one_file
    path.write_bytes((whole[:place] + bytes([value]) + whole[place + 1 :])[: len(whole) - cut % 2 * cut])
    try:
        assert load_volume(path).voxels.size == 120
    except Refusal as error:
        assert str(path) in str(error)


@pytest.mark.parametrize(
    "name", ["anisotropic", "explicit", "implicit", "jpeg-lossless", "jpeg-ls", "jpeg2000", "philips-enhanced", "rle"]
)
def test_real_series_match_their_reference_volumes(data, name):
    import nibabel

    volume, reference = load_volume(data / "dicom" / name), nibabel.load(data / "dicom" / f"{name}.nii.gz")
    expected = reference.get_fdata().squeeze()
    indices = np.moveaxis(np.indices(expected.shape), 0, -1)
    ours = volume.geometry.to_index(nibabel.affines.apply_affine(reference.affine, indices) * (-1, -1, 1))
    np.testing.assert_allclose(ours, np.rint(ours), atol=0.01)
    np.testing.assert_allclose(volume.voxels[*np.moveaxis(np.rint(ours).astype(int), -1, 0)], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "images", "notice"),
    [
        ("gantry-tilt", 4, "tilted"),
        ("missing-slice", 5, "missing"),
        ("one-position", 4, "one position"),
        ("two-orientations", 2, "2 stacks"),
    ],
)
def test_irregular_real_series_open_with_a_notice(data, name, images, notice):
    volume = load_volume(data / "dicom" / name)
    assert volume.geometry.shape[0] == images
    assert notice in volume.notices[0]


def test_real_chests_have_the_recorded_hu_at_their_nodules(chests):
    for scan, point, hu in (("1", (56.19, 86.35, -115.0), 91), ("3", (73.9, 74.65, -214.0), -607)):
        volume, _ = chests[scan]
        assert volume.voxels[*volume.geometry.nearest_index(point)] == hu
