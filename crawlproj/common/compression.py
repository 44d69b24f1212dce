"""`Content-Encoding`, undone with a bound on size and a check that the stream is whole."""

import sys
import zlib
from collections.abc import Callable
from typing import Protocol

import brotli

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["DamagedBodyError", "decompress", "zstd"]

_MAX_MEMBERS = 1000
_GZIP_STARTS = (b"\x1f\x8b",)
# A frame of data, or one of the sixteen kinds that a reader skips (RFC 8878, 3.1.2).
_ZSTD_STARTS = (b"\x28\xb5\x2f\xfd", *(bytes([0x50 + kind]) + b"\x2a\x4d\x18" for kind in range(16)))


class DamagedBodyError(Exception):
    """The compressed stream is cut off or garbled."""


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, /, max_length: int) -> bytes: ...


def decompress(body: bytes, codings: str, limit: int) -> bytes | None:
    """The plain body, or None if it is longer than `limit`. Unknown codings are passed over."""
    for coding in reversed(codings.lower().split(",")):
        try:
            body = _undo(coding.strip(), body, limit + 1) if body else body
        except (zlib.error, brotli.error, zstd.ZstdError) as error:
            raise DamagedBodyError(f"its {coding.strip()} data is damaged") from error
        if len(body) > limit:
            return None
    return body


def _undo(coding: str, body: bytes, room: int) -> bytes:
    if coding in ("gzip", "x-gzip"):
        return _members(lambda: zlib.decompressobj(zlib.MAX_WBITS | 16), body, room, _GZIP_STARTS)
    if coding == "deflate":
        # Some servers send the bare stream, without the two-byte zlib header (RFC 9110, 8.4.1.2).
        has_header = body[0] & 0x0F == 8 and int.from_bytes(body[:2]) % 31 == 0
        window = zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS
        return _members(lambda: zlib.decompressobj(window), body, room)
    if coding == "zstd":
        return _members(zstd.ZstdDecompressor, body, room, _ZSTD_STARTS)
    return _brotli(body, room) if coding == "br" else body


def _members(
    start: Callable[[], _Decompressor], body: bytes, room: int, magics: tuple[bytes, ...] = ()
) -> bytes:
    """Decompresses streams that follow each other. Anything else after one is ignored, as browsers do."""
    plain = bytearray()
    for _ in range(_MAX_MEMBERS):
        stream = start()
        plain += stream.decompress(body, room - len(plain))
        if len(plain) >= room:
            return bytes(plain)
        if not stream.eof:
            raise DamagedBodyError("its compressed data is cut off")
        body = stream.unused_data
        if not (body and any(magic.startswith(body[: len(magic)]) for magic in magics)):
            return bytes(plain)
    raise DamagedBodyError(f"it is compressed in more than {_MAX_MEMBERS} parts")


def _brotli(body: bytes, room: int) -> bytes:
    stream = brotli.Decompressor()
    plain: bytes = stream.process(body, output_buffer_limit=room)
    if len(plain) < room and not stream.is_finished():
        raise DamagedBodyError("its compressed data is cut off")
    return plain
