import io
import random
import struct

import pytest
from PIL import Image, features

from tests.media import png
from tokenport.counting.media import image_size


def saved(kind, **options):
    file = io.BytesIO()
    Image.new("RGB", (322, 124)).save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["png", "jpeg", "gif", "webp", "bmp", "tiff", "avif"])
def test_each_format_gives_width_then_height(kind):
    if kind == "avif" and not features.check("avif"):
        pytest.skip("this Pillow cannot write AVIF")
    assert image_size(saved(kind)) == (322, 124)


def test_size_does_not_depend_on_bytes():
    small, large = png(300, 200), png(300, 200, noise=True)
    assert len(large) > 50 * len(small)
    assert image_size(small) == image_size(large) == (300, 200)


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp", "tiff"])
def test_megabytes_of_metadata_do_not_hide_the_size(kind):
    assert image_size(saved(kind, icc_profile=random.Random(0).randbytes(2_000_000))) == (322, 124)


def test_a_rotated_photo_gives_its_stored_size():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert image_size(saved("jpeg", exif=exif)) == (322, 124)


@pytest.mark.parametrize("size", [(0, 10), (2**31 - 1, 2**31 - 1)])
def test_absurd_dimensions_are_unreadable(size):
    image = png(1, 1)
    assert image_size(image[:16] + struct.pack(">II", *size) + image[24:]) is None


def test_bytes_that_spell_a_path_are_not_opened(tmp_path):
    (tmp_path / "a.png").write_bytes(png(1, 1))
    assert image_size(bytes(tmp_path / "a.png")) is None


def test_endless_jpeg_segments_are_given_up_on():
    photo = saved("jpeg")
    comment = b"\xff\xfe\x00\x02"
    assert image_size(photo[:2] + comment * 100 + photo[2:]) == (322, 124)
    assert image_size(photo[:2] + comment * 200_000 + photo[2:]) is None
