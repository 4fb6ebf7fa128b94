"""ZIP files that unpack to far more than it takes to write them."""

from __future__ import annotations

import functools
import zipfile
import zlib
from collections.abc import Iterable

from .harness import Run


def archive(t: Run, name: str, members: dict[str, bytes | Iterable[bytes]]) -> str:
    """A member may come in parts, and equal parts are compressed once."""

    @functools.cache
    def deflated(part: bytes) -> bytes:
        packer = zlib.compressobj(6 if len(part) > 999 else 0, wbits=-15)
        return packer.compress(part) + packer.flush(zlib.Z_SYNC_FLUSH)

    with zipfile.ZipFile(t.folder / name, "w") as file:
        assert file.fp is not None
        for path, content in members.items():
            parts = [content] if isinstance(content, bytes) else list(content)
            packed = b"".join(map(deflated, parts)) + b"\x03\x00"  # An empty last block
            info = zipfile.ZipInfo(path)
            info.compress_type, info.header_offset = (
                zipfile.ZIP_DEFLATED,
                file.fp.tell(),
            )
            info.file_size, info.compress_size = sum(map(len, parts)), len(packed)
            info.CRC = functools.reduce(lambda crc, p: zlib.crc32(p, crc), parts, 0)
            file.fp.write(info.FileHeader() + packed)
            file.filelist.append(info)
        file.start_dir = file.fp.tell()
    return name
