"""An image's dimensions, and how long audio and video play, from their headers."""

from collections.abc import Iterator
from contextlib import suppress
from struct import iter_unpack, unpack_from
from typing import TypeAlias

from tokenport.counting.media.budget import UNREADABLE, Budget, MeteredFile
from tokenport.messages.blocks import sniff_media_type

_READS = 100_000
_LONGEST_SIDE = 1_000_000
# BMP and TIFF start with two letters, as many a text does, so `sniff_media_type` leaves them out.
_BMP_AND_TIFF = (b"BM", b"II", b"MM")


def image_size(data: bytes) -> tuple[int, int] | None:
    """Width and height in pixels, as stored: an EXIF rotation is not applied."""
    # HEIF files start as MP4 does. SVG is left out: it has no pixels, and reading it means parsing XML.
    kind = sniff_media_type(data) or ""
    if not (kind.startswith(("image/", "video/mp4")) or data.startswith(_BMP_AND_TIFF)):
        return None
    import imagesize

    file = MeteredFile(data, Budget(_READS), bytes_per_step=16)  # what it reads, it parses byte by byte
    with suppress(*UNREADABLE):
        width, height = imagesize.get(file, exif_rotation=False)
        if 0 < width <= _LONGEST_SIDE and 0 < height <= _LONGEST_SIDE:
            return width, height
    return None


# --- Audio and video ---

_STEPS = 500_000
_LONGEST_SECONDS = 100 * 3600
_WAV_HEADER_BYTES = 44
_WAV_HEADER_SEARCH = 1024
_MP4_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")  # old QuickTime files have no ftyp

Playback: TypeAlias = tuple[float | None, bool | None]
"""A file's seconds, and whether it has sound. `None` is unknown."""


def duration(data: bytes) -> float | None:
    """Seconds, for WAV, MP3, AAC, OGG, FLAC, AIFF, WMA, M4A, MP4, MOV, 3GP, WebM and Matroska."""
    seconds, _ = _probe(data)
    return seconds if seconds and 0 < seconds <= _LONGEST_SECONDS else None


def has_audio_track(data: bytes) -> bool | None:
    return _probe(data)[1]


def _probe(data: bytes) -> Playback:
    with suppress(*UNREADABLE):
        if sniff_media_type(data) == "video/webm":
            return _read_matroska(data)
        if data.startswith(_MP4_FIRST_BOXES, 4):
            return _read_mp4(data)
        if not data.startswith(b"\xff\xfe"):  # UTF-16's byte order mark passes for the start of an MPEG frame
            return _read_adts(data) or _read_with_tinytag(data)
    return None, None


def _read_with_tinytag(data: bytes) -> Playback:
    from tinytag import TinyTag

    # A WAV file that was streamed, as speech APIs do, gives its length as 4 GB, or as 0 with sound after it.
    is_wav = data.startswith(b"RIFF")
    empty_chunk = data.find(b"data\0\0\0\0", 0, _WAV_HEADER_SEARCH) if is_wav else -1
    file = MeteredFile(data[:empty_chunk] if empty_chunk > 0 else data, Budget(_STEPS))
    tag = TinyTag.get(file_obj=file, tags=False)
    seconds = tag.duration
    if is_wav and tag.samplerate and tag.channels and tag.bitdepth:
        bits_per_second = tag.samplerate * tag.channels * tag.bitdepth
        held = (len(data) - _WAV_HEADER_BYTES) * 8 / bits_per_second
        seconds = min(seconds or held, held)
    return seconds, True if tag.samplerate else None


# --- What tinytag does not read: WebM, raw AAC, the tracks of an MP4, and recordings of no stated length ---


_AAC_SAMPLE_RATES = (96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000, 7350)
_AAC_FRAMES_READ = 20_000


def _read_adts(data: bytes) -> Playback | None:
    """Raw AAC is a row of frames, each with its own length. A long file is scaled from its start."""
    start = 0
    if data.startswith(b"ID3"):  # a tag to skip, whose header gives its size in four bytes of seven bits
        start = 10 + sum(byte << shift for byte, shift in zip(data[6:10], (21, 14, 7, 0), strict=True))
    position, seconds = start, 0.0
    for _ in range(_AAC_FRAMES_READ):
        # A header's 56 bits start with twelve ones. They hold the sample rate's number, the frame's length in
        # bytes and, in the last two, how many further blocks of 1,024 samples the frame has.
        header = int.from_bytes(data[position : position + 7])
        length = header >> 13 & 0x1FFF
        if header >> 40 & 0xFFF6 != 0xFFF0 or length < 7:
            break
        seconds += 1024 * ((header & 3) + 1) / _AAC_SAMPLE_RATES[header >> 34 & 15]
        position += length
    return (seconds * (len(data) - start) / (position - start), True) if seconds else None


_MP4_PARENTS = (b"moov", b"trak", b"mdia", b"mvex", b"moof", b"traf")
_MOVIE = -1  # stands where a track's id would


def _read_mp4(data: bytes) -> Playback:
    """The length that the movie states, or the end of a track's last fragment if that is later.

    A browser or a live encoder writes fragments, and states no length. A box starts with its version and
    flags, which say how wide its times are and which optional fields it has.
    """
    ticks_per_second: dict[int, int] = {}
    usual_ticks: dict[int, int] = {}  # of one sample
    ends: dict[int, int] = {}
    kinds, track, sample_ticks, budget = set(), _MOVIE, 0, Budget(_STEPS)
    for kind, box in _boxes(memoryview(data), budget):
        flags, width = _number(box, 0), 8 if _number(box, 0, 1) == 1 else 4
        after_dates = 4 + 2 * width
        if kind == b"mvhd":  # the movie's header
            ticks_per_second[_MOVIE], length = _number(box, after_dates), _number(box, after_dates + 4, width)
            ends[_MOVIE] = 0 if length == 256**width - 1 else length
        elif kind == b"tkhd":  # a track's header, which the next two follow
            track = _number(box, after_dates)
        elif kind == b"mdhd":
            ticks_per_second[track] = _number(box, after_dates)
        elif kind == b"hdlr":
            kinds.add(bytes(box[8:12]))
        elif kind == b"trex":  # the defaults for a track's fragments
            usual_ticks[_number(box, 4)] = _number(box, 12)
        elif kind == b"tfhd":  # a fragment's header, which its start and its runs of samples follow
            track, ticks_at = _number(box, 4), 8 + 8 * (flags & 0x1) + 4 * bool(flags & 0x2)
            sample_ticks = _number(box, ticks_at) if flags & 0x8 else usual_ticks.get(track, 0)
        elif kind == b"tfdt":
            ends[track] = _number(box, 4, width)
        elif kind == b"trun":
            ends[track] = ends.get(track, 0) + _ticks_of_run(box, sample_ticks, budget)
    seconds = max(ends[track] / ticks_per_second[track] for track in ends.keys() & ticks_per_second)
    return seconds, b"soun" in kinds if kinds else None


def _ticks_of_run(run: memoryview, sample_ticks: int, budget: Budget) -> int:
    flags, samples = _number(run, 0), _number(run, 4)
    if not flags & 0x100:  # the samples state no durations of their own
        return samples * sample_ticks
    # Each optional field takes four bytes: two of the flags are for the run's, and four for each sample's.
    first, stride = 8 + 4 * (flags & 0x5).bit_count(), 4 * (flags & 0xF00).bit_count()
    rows = run[first : first + stride * min(samples, len(run[first:]) // stride)]
    budget.spend(samples // 16)
    return sum(ticks for (ticks,) in iter_unpack(f">I{stride - 4}x", rows))


def _boxes(body: memoryview, budget: Budget, levels: int = 3) -> Iterator[tuple[bytes, memoryview]]:
    """Each box's kind and contents, in order. A parent gives the boxes within it."""
    while len(body) >= 8:
        budget.spend()
        size, kind = unpack_from(">I4s", body)
        size, header = (_number(body, 8, 8), 16) if size == 1 else (size, 8)
        end = size if size >= header else len(body)  # 0 means to the end of the file
        box, body = body[header:end], body[end:]
        yield from _boxes(box, budget, levels - 1) if levels and kind in _MP4_PARENTS else [(kind, box)]


def _number(box: memoryview, offset: int, size: int = 4) -> int:
    return int.from_bytes(box[offset : offset + size])


_SEGMENT, _INFO, _TRACKS, _TRACK, _CLUSTER = 0x18538067, 0x1549A966, 0x1654AE6B, 0xAE, 0x1F43B675
_TIMESTAMP_SCALE, _DURATION, _TRACK_TYPE, _TIMESTAMP = 0x2AD7B1, 0x4489, 0x83, 0xE7
_BLOCK_GROUP, _BLOCK, _SIMPLE_BLOCK = 0xA0, 0xA1, 0xA3
_PARENTS = {_SEGMENT, _INFO, _TRACKS, _TRACK, _CLUSTER, _BLOCK_GROUP}
_AUDIO_TRACK = 2


def _read_matroska(data: bytes) -> Playback:
    """A browser's recording states no duration, so there the time of the last block is taken."""
    nanoseconds_per_tick, stated, cluster_start, last_block = 1_000_000, 0.0, 0, 0.0
    kinds = set()
    for step, (element, start, end) in enumerate(_elements(data)):
        value = data[start : min(end, start + 10)]
        if element == _TIMESTAMP_SCALE:
            nanoseconds_per_tick = int.from_bytes(value)
        elif element == _DURATION:
            (stated,) = unpack_from(">f" if len(value) == 4 else ">d", value)
        elif element == _TRACK_TYPE:
            kinds.add(int.from_bytes(value))
        elif element == _CLUSTER and stated:
            break
        elif element == _TIMESTAMP:
            cluster_start = int.from_bytes(value)
        elif element in (_BLOCK, _SIMPLE_BLOCK) and len(value) >= 4:
            (offset,) = unpack_from(">h", value, _width(value[0]))  # after the track's number
            last_block = max(last_block, cluster_start + offset)
        if step == _STEPS:  # a very long recording is scaled from its start
            last_block *= len(data) / end
            break
    return (stated or last_block) * nanoseconds_per_tick / 1e9, _AUDIO_TRACK in kinds if kinds else None


def _elements(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Each element's id, and where its value starts and ends. A parent's size, often unknown, is ignored."""
    position = 0
    while (size_at := position + _width(data[position] if position < len(data) else 0)) < len(data):
        element = int.from_bytes(data[position:size_at])
        width = _width(data[size_at])
        start = size_at + width
        size = int.from_bytes(data[size_at:start]) & ((1 << 7 * width) - 1)
        position = start if element in _PARENTS else start + size
        yield element, start, position


def _width(first_byte: int) -> int:
    """The leading zeros of a Matroska number say how many bytes it has."""
    return 9 - first_byte.bit_length()
