"""Thin out baked keys."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReduceReport:
    """To be written."""


def reduce_keys() -> None:
    """To be written."""
    raise NotImplementedError


def reduce_file() -> None:
    """To be written."""
    raise NotImplementedError
