"""Sum up data, to tell cheaply whether it has changed."""

import hashlib
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np


class Fingerprint:
    """A hash of arrays, of dataclasses that hold them, and of anything with a complete repr."""

    def __init__(self, *values: Any) -> None:
        self._hash = hashlib.sha1(usedforsecurity=False)
        self.add(*values)

    def __str__(self) -> str:
        return self._hash.hexdigest()

    def add(self, *values: Any) -> None:
        for value in values:
            if is_dataclass(value):
                self.add(*(getattr(value, each.name) for each in fields(value)))
            elif isinstance(value, np.ndarray):
                self._hash.update(value.tobytes("A"))
            else:
                self._hash.update(repr(value).encode())
