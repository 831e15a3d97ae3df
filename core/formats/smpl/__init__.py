"""Motion in NumPy files: the rotations of SMPL, SMPL-H and SMPL-X, or their joint positions."""

from .arrays import PICKLED
from .reader import read_clip

__all__ = ["PICKLED", "read_clip"]
