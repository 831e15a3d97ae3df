"""Weights from poses. The compiled drivers compute the same."""

from collections.abc import Sequence

import numpy as np

from ..errors import PosewrightError
from ..limits import MOST_SOURCES, MOST_TARGETS
from ..math import quat, vec
from ..math.vec import Array
from .model import Driver, Target, Transform

COINCIDENT = {"ROTATION": 1e-3, "TRANSLATION": 1e-5}
ILL_CONDITIONED = 1e4


def kernel(function: str, distance: Array, radius: Array | float) -> Array:
    if function == "GAUSSIAN":
        return np.exp(-distance / radius**2)
    if function == "EXPONENTIAL":
        return np.exp(-2 * distance / radius)
    return np.maximum(
        0.0, 1 - (distance / radius) ** {"LINEAR": 1, "CUBIC": 3, "QUINTIC": 5}[function]
    )


def axis_first(axis: str) -> list[int]:
    """Indices of w, the twist axis, and the other two in turn."""
    return [0, *(1 + ("XYZ".index(axis) + step) % 3 for step in range(3))]


def features(values: Array, distance: str, axis: str) -> Array:
    """The numbers that a distance compares, from (..., 4) quaternions or (..., 3) locations."""
    if values.shape[-1] == 3:
        return values
    values = values * np.where(values[..., :1] < 0, -1.0, 1.0)
    w, a, b, c = np.moveaxis(values[..., axis_first(axis)], -1, 0)
    if distance == "TWIST_ANGLE":
        return 2 * np.arctan2(a, w)[..., None]
    if distance != "SWING_ANGLE":
        return values
    n = np.hypot(w, a)
    split = n * n > 1e-12  # a half-turn swing leaves no twist to take out
    safe = np.where(split, n, 1.0)
    swing = (
        n,
        np.where(split, (w * b - a * c) / safe, b),
        np.where(split, (w * c + a * b) / safe, c),
    )
    return np.stack(swing, axis=-1)


class CoincidenceError(PosewrightError):
    """Two targets are at one pose."""


class Solver:
    """Inputs are (..., bones, 4) quaternions from rest, or (..., bones, 3) locations.

    `rests` are the source bones' rest rotations from their parents.
    """

    def __init__(self, driver: Driver, rests: Array | None = None) -> None:
        self.driver, settings = driver, driver.settings
        self.settings, self.turns = settings, settings.read == "ROTATION"
        self.additive = settings.solver == "ADDITIVE"
        self.rests = rests if settings.space == "LOCAL" and self.turns else None
        self._check()
        size = (len(driver.targets), len(driver.sources), 4 if self.turns else 3)
        self.targets = np.array([self.values(each.sources) for each in driver.targets]).reshape(
            size
        )
        self.median = self.values([driver.median] * len(driver.sources))
        self.apart = self.distance(self.targets[:, None], self.targets, self.distance_of(None))
        self._check_apart()
        self.radius = self._automatic_radius() if settings.automatic_radius else settings.radius
        self.warnings: list[str] = []
        self.inverse = None if self.additive or not driver.targets else self._inverse()

    def values(self, transforms: Sequence[Transform]) -> Array:
        return np.array([each.turn if self.turns else each.location for each in transforms])

    def features(self, values: Array, distance: str) -> Array:
        values = values if self.rests is None else quat.mul(self.rests, values)
        return features(values, distance, self.settings.twist_axis)

    def distance(self, first: Array, second: Array, distance: str) -> Array:
        a, b = (self.features(each, distance) for each in (first, second))
        each = vec.norm(a - b)
        if distance in ("SWING_ANGLE", "QUATERNION"):
            each = 4 * np.arcsin(np.minimum(np.minimum(each, vec.norm(a + b)) / 2, 1.0))
        return vec.norm(each)

    def distance_of(self, target: Target | None) -> str:
        own = target.settings.distance if target and self.additive else "DEFAULT"
        return (
            "EUCLIDEAN" if not self.turns else self.settings.distance if own == "DEFAULT" else own
        )

    def kernel_of(self, target: Target) -> tuple[str, float]:
        """Its function and radius."""
        if not self.additive:
            return self.settings.function, self.radius
        own = target.settings.function
        return (
            self.settings.function if own == "DEFAULT" else own,
            self.radius * target.settings.scale,
        )

    def curve_of(self, target: Target) -> Array | None:
        return np.array(sorted(target.curve)) if self.additive and target.curve else None

    def nearest(self) -> Array:
        """How far each target is from its nearest neighbour."""
        return np.where(np.eye(len(self.apart), dtype=bool), np.inf, self.apart).min(
            axis=1, initial=np.inf
        )

    def weights(self, inputs: Array) -> Array:
        """(..., targets)."""
        settings, found = self.settings, np.zeros((*inputs.shape[:-2], len(self.targets)))
        for index, target in enumerate(self.driver.targets):
            function, radius = self.kernel_of(target)
            apart = self.distance(inputs, self.targets[index], self.distance_of(target))
            found[..., index] = kernel(function, apart, radius)
            if (curve := self.curve_of(target)) is not None:
                found[..., index] = np.interp(found[..., index], *curve.T)
        if self.inverse is not None:
            found = np.clip(found @ self.inverse.T, 0.0, 1.0)
        total = np.maximum(found.sum(axis=-1, keepdims=True), 1e-9)
        factor = 1 / (total if settings.normalize == "ALWAYS" else np.maximum(total, 1))
        if settings.normalize == "NONE":
            factor = np.ones_like(total)
        if settings.normalize == "WITHIN_MEDIAN":
            away = self.distance(inputs, self.median, self.distance_of(None))[..., None]
            share = np.clip((away - settings.median_min) / self.median_span, 0.0, 1.0)
            factor = np.where(total > 1, 1 / total, (1 - share) / total + share)
        found = found * factor * [target.settings.gain for target in self.driver.targets]
        return np.where(found > settings.threshold, found, 0.0)

    @property
    def median_span(self) -> float:
        return max(self.settings.median_max - self.settings.median_min, 1e-6)

    def _automatic_radius(self) -> float:
        count = len(self.targets)
        if count > 1 and self.apart.any():
            return float(self.apart.sum() / (count * (count - 1)))
        # A lone target reaches as far as rest.
        rest = self.values([Transform()] * len(self.driver.sources))
        away = float(self.distance(self.targets, rest, self.distance_of(None)).max(initial=0.0))
        return away if away > COINCIDENT[self.settings.read] else 1.0

    def _inverse(self) -> Array:
        matrix = kernel(self.settings.function, self.apart, self.radius)
        condition = np.linalg.cond(matrix)
        mend = (
            "Use the Gaussian or Exponential function, a smaller radius, or targets further apart."
        )
        if not condition < 1e10:
            raise self._error(f"its targets cannot be told apart by this function. {mend}")
        if condition > ILL_CONDITIONED or (
            self.settings.function in ("CUBIC", "QUINTIC") and condition > 100
        ):
            self.warnings.append(
                f"The solve is ill-conditioned ({condition:.0e}), so weights may jump. {mend}"
            )
        return np.linalg.inv(matrix)

    def _check(self) -> None:
        driver, names = self.driver, [target.name for target in self.driver.targets]
        if not 0 < len(driver.sources) <= MOST_SOURCES or len({*driver.sources}) < len(
            driver.sources
        ):
            raise self._error(f"give it 1 to {MOST_SOURCES} different source bones.")
        if len(names) > MOST_TARGETS:
            raise self._error(f"it has more than {MOST_TARGETS} targets. Split it.")
        if self.settings.space == "EVAL" and driver.eval_bone in ("", *driver.sources):
            raise self._error("pick an eval-space bone that is not a source.")
        for target in driver.targets:
            if not target.name.strip() or names.count(target.name) > 1:
                raise self._error(
                    f"the target name '{target.name}' is empty or taken. Give another."
                )
            if len(target.sources) != len(driver.sources):
                raise self._error(f"target '{target.name}' needs one value for each source bone.")
            if len({round(x, 4) for x, _ in target.curve}) < len(target.curve):
                raise self._error(
                    f"two points on the curve of '{target.name}' have one X. Move one."
                )

    def _check_apart(self) -> None:
        targets = self.driver.targets
        kinds = np.array([self.distance_of(target) for target in targets])
        for kind in set(kinds.tolist()):
            own = np.flatnonzero(kinds == kind)
            apart = self.distance(self.targets[own, None], self.targets[own], kind)
            for first, second in own[
                np.argwhere(np.triu(apart < COINCIDENT[self.settings.read], 1))
            ]:
                hint = {
                    "SWING_ANGLE": " Swing Angle does not see twist.",
                    "TWIST_ANGLE": " Twist Angle does not see swing.",
                }
                raise self._error(
                    f"targets '{targets[first].name}' and '{targets[second].name}' are at the same "
                    f"pose.{hint.get(kind, '')} Move a source bone, or remove one of them.",
                    CoincidenceError,
                )

    def _error(self, text: str, kind: type[PosewrightError] = PosewrightError) -> PosewrightError:
        return kind(f"Pose driver '{self.driver.name}': {text}")
