"""Where the model keeps its tools, and what it has worked out."""

import hashlib
import os
from pathlib import Path

from catalog import REPOSITORY

CACHE = REPOSITORY / ".cache" / "bench-arm"
SOURCES = Path(__file__).resolve().parent


def digest(*parts: str | bytes | Path) -> str:
    """A path stands for its file's content."""
    combined = hashlib.sha256()
    for part in parts:
        data = part.read_bytes() if isinstance(part, Path) else part.encode() if isinstance(part, str) else part
        combined.update(hashlib.sha256(data).digest())
    return combined.hexdigest()[:24]


def write_whole(path: Path, data: bytes) -> None:
    """Neither an interrupted run nor one beside this one sees half of the file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}")
    partial.write_bytes(data)
    partial.replace(path)
