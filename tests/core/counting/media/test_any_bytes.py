"""Every probe, on damaged files and on all that providers were really sent."""

import base64
import random
import re

import pytest

from tests import media
from tests.recordings import FORMATS, counts, needs_recordings
from tokenport.counting.media import document_text, duration, has_audio_track, image_size, read_pdf

SEEDS = {
    "png": media.png(9, 9),
    "pdf": media.pdf(["first page", "second page"]),
    "docx": media.docx("<w:p><w:t>some text</w:t></w:p>"),
    "utf-16": "Café au lait".encode("utf-16"),
    "wav": media.wav(0.01),
    "mp3": media.mp3(0.2),
    "aac": media.aac(0.5),
    "mp4": media.mp4(3),
    "fragmented mp4": media.fragmented_mp4(3),
    "webm": media.webm(3, stated=False),
}


def damage(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(data) + 1)
        patch = rng.choice(
            [b"", bytes(4), b"\xff" * 4, b"9" * 12, rng.randbytes(1), data[start // 2 : start]]
        )
        data[start : start + rng.choice([len(patch), len(patch), len(patch), 0, 50, len(data)])] = patch
    return bytes(data)


def check_probes(data):
    if size := image_size(data):
        assert all(type(side) is int and side > 0 for side in size)
    if pdf := read_pdf(data):
        assert pdf.pages >= len(pdf.page_texts) == len(pdf.page_sizes) >= 1
        assert min(map(min, pdf.page_sizes)) > 0
    seconds = duration(data)
    assert seconds is None or 0 < seconds < 10**6
    assert has_audio_track(data) in (True, False, None)
    for text in (document_text(data) or "", *(pdf.page_texts if pdf else ())):
        assert not re.search("[\ud800-\udfff]", text)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", SEEDS)
def test_a_damaged_file_gives_a_sane_answer_or_none_in_silence(kind, caplog, capfd):
    rng = random.Random(kind)
    for _ in range(100):
        check_probes(damage(SEEDS[kind], rng))
    assert not caplog.records
    assert capfd.readouterr() == ("", "")


def inline_files(value, parent=None):
    """Each file's label and base64, in any of the formats."""
    if isinstance(value, list):
        for item in value:
            yield from inline_files(item)
    elif isinstance(value, dict):
        label = (
            value.get("media_type") or value.get("mimeType") or value.get("mime_type") or value.get("format")
        )
        if "bytes" in value and "format" in parent:
            yield parent["format"], value["bytes"]
        elif label and "data" in value and value.get("type") != "text":
            yield label, value["data"]
        for item in value.values():
            yield from inline_files(item, value)
    elif isinstance(value, str) and (url := re.match(r"data:(.+?);base64,", value)):
        yield url[1], value[url.end() :]


@needs_recordings
@pytest.mark.slow
def test_every_recorded_file_is_read():
    files = {file for name in FORMATS for row in counts(name) for file in inline_files(row["request"])}
    probes = {"image|png|jpeg|gif|webp": image_size, "pdf": read_pdf, "audio|video|wav|mp[34]": duration}
    assert len(files) > 40
    for label, encoded in files:
        probe = next((probe for pattern, probe in probes.items() if re.search(pattern, label)), document_text)
        assert probe(base64.urlsafe_b64decode(encoded + "==")), label
