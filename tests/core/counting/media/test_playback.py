import struct

import pytest

from tests.media import aac, fragmented_mp4, mp3, mp4, mp4_box, png, wav, webm
from tokenport.counting.media import duration, has_audio_track

BUILDERS = [wav, mp3, aac, mp4, fragmented_mp4, webm]


@pytest.mark.parametrize("build", BUILDERS)
def test_each_format_gives_its_seconds(build):
    assert duration(build(12)) == pytest.approx(12, rel=0.01)
    assert has_audio_track(build(12)) is True


@pytest.mark.parametrize("build", [mp4, webm])
def test_a_silent_video_has_no_audio_track(build):
    assert has_audio_track(build(3, audio=False)) is False


@pytest.mark.parametrize("stated", [b"\0\0\0\0", b"\xff\xff\xff\xff"])
def test_a_streamed_wav_is_as_long_as_its_bytes(stated):
    sound = wav(2)
    assert duration(sound[:4] + stated + sound[8:40] + stated + sound[44:]) == pytest.approx(2, rel=0.01)


def test_a_streamed_wav_of_digital_silence_is_not_walked_as_empty_chunks():
    assert duration(wav(0) + bytes(8000 * 600)) == pytest.approx(600)


def test_a_browser_recording_that_states_no_duration_ends_at_its_last_block():
    assert duration(webm(90, stated=False)) == pytest.approx(90)


def test_long_aac_is_scaled_from_its_start():
    assert duration(aac(3600)) == pytest.approx(3600, rel=0.01)


def test_aac_behind_an_id3_tag_is_not_taken_for_mp3():
    assert duration(b"ID3\4\0\0\0\0\1\0" + bytes(128) + aac(12)) == pytest.approx(12, rel=0.01)


def test_fragments_that_state_no_start_follow_each_other():
    data = fragmented_mp4(12)
    assert b"tfdt" in data
    assert duration(data.replace(b"tfdt", b"free")) == pytest.approx(12, rel=0.01)


def test_mp4_with_64_bit_sizes_and_times():
    header = mp4_box(b"mvhd", struct.pack(">B19xIQ", 1, 600, 4500))
    data = mp4_box(b"ftyp", b"qt  ") + struct.pack(">I4sQ", 1, b"mdat", 16) + mp4_box(b"moov", header)
    assert duration(data) == 7.5


@pytest.mark.parametrize(
    "data",
    [b"", png(2, 2), "Plain text. ".encode("utf-16") * 99, mp4(5)[:30], mp4(0), mp4(4e6), webm(float("nan"))],
    ids=["empty", "image", "utf-16", "cut off", "no length", "46 days", "not a number"],
)
def test_what_has_no_credible_length_is_unreadable(data):
    assert duration(data) is None
