"""A member's data directory, as far as it can be judged without etcd."""

from __future__ import annotations

import os
import struct
from pathlib import Path

# etcd allocates two log segments of 64 MB ahead of use.
WAL_BYTES = 128 << 20
# bbolt's first two pages. After the page's header: magic, version, page size and flags; root and free list; the
# number of pages in use; the transaction.
META = struct.Struct("=16x I4xI4x 24x Q Q")
MAGIC = 0xED0CDAED


def has_data(data_dir: str) -> bool:
    return any(Path(data_dir, "member", "wal").glob("*.wal"))


def is_database_whole(data_dir: str) -> bool:
    """etcd maps the file into memory, and dies of SIGBUS if a page is missing."""
    try:
        with open(Path(data_dir, "member", "snap", "db"), "rb") as stream:
            magic, page_size, *first = META.unpack(stream.read(META.size))
            stream.seek(page_size)
            second = META.unpack(stream.read(META.size))[2:]
            pages, _transaction = max(tuple(first), second, key=lambda meta: meta[1])
            return bool(magic == MAGIC and os.fstat(stream.fileno()).st_size >= pages * page_size)
    except (FileNotFoundError, struct.error):
        return False
