"""BVH motion capture files."""

from .reader import loads, read_clip
from .writer import dumps

__all__ = ["dumps", "loads", "read_clip"]
