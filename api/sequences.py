"""Join clips into one motion."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SequenceClip:
    """To be written."""


def sequence() -> None:
    """To be written."""
    raise NotImplementedError


def sequence_file() -> None:
    """To be written."""
    raise NotImplementedError
