import gzip
import random
import tracemalloc
import zlib

import brotli
import pytest

from crawlproj.common.compression import DamagedBodyError, decompress, zstd

LIMIT = 1 << 20
TEXT = b"".join(b"line %d\n" % number for number in range(200))
every_coding = pytest.mark.parametrize(
    ("coding", "compress"),
    [
        ("gzip", gzip.compress),
        ("X-Gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("deflate", lambda data: zlib.compress(data, wbits=-zlib.MAX_WBITS)),
        ("br", lambda data: brotli.compress(data, quality=2)),
        ("zstd", zstd.compress),
        ("gzip, zstd", lambda data: zstd.compress(gzip.compress(data))),
    ],
)


@every_coding
def test_round_trip(coding, compress):
    chance = random.Random(5)
    for repeats in (0, 1, 2, 50, 1000):
        data = chance.randbytes(chance.randrange(1, 500)) * repeats
        assert decompress(compress(data), coding, LIMIT) == data


@every_coding
def test_every_truncation_is_detected(coding, compress):
    packed = compress(TEXT)
    for length in range(1, len(packed)):
        with pytest.raises(DamagedBodyError):
            decompress(packed[:length], coding, LIMIT)


@every_coding
def test_the_limit_is_exact(coding, compress):
    assert decompress(compress(TEXT), coding, len(TEXT)) == TEXT
    assert decompress(compress(TEXT), coding, len(TEXT) - 1) is None


@every_coding
def test_a_bomb_is_refused_without_being_unpacked(coding, compress):
    bomb = compress(bytes(32 * LIMIT))
    tracemalloc.start()
    try:
        assert decompress(bomb, coding, LIMIT) is None
        assert tracemalloc.get_traced_memory()[1] < 8 * LIMIT
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("coding", "compress"), [("gzip", gzip.compress), ("zstd", zstd.compress)])
def test_streams_in_a_row(coding, compress):
    first, second = compress(b"one "), compress(b"two")
    assert decompress(first + second + b"\r\n", coding, LIMIT) == b"one two"
    for length in range(1, len(second)):
        with pytest.raises(DamagedBodyError, match="cut off"):
            decompress(first + second[:length], coding, LIMIT)
    with pytest.raises(DamagedBodyError, match="more than 1000 parts"):
        decompress(first * 1001, coding, LIMIT)


def test_zstd_frames_after_a_skippable_one_are_read():
    skippable = b"\x50\x2a\x4d\x18" + (4).to_bytes(4, "little") + b"note"
    assert decompress((skippable + zstd.compress(b"ab")) * 2, "zstd", LIMIT) == b"abab"


def test_a_wrong_checksum_is_damage():
    packed = bytearray(gzip.compress(TEXT))
    packed[-6] ^= 1
    with pytest.raises(DamagedBodyError, match="gzip data is damaged"):
        decompress(bytes(packed), "gzip", LIMIT)


def test_empty_bodies_and_unknown_codings_pass():
    assert decompress(b"", "gzip", LIMIT) == b""
    assert decompress(TEXT, "identity, utf-8", LIMIT) == TEXT
