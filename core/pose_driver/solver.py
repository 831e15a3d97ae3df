"""Compute the weights of a pose driver's targets by radial basis function interpolation.

The drivers that network.py compiles compute the same.
"""

from collections.abc import Sequence

import numpy as np

from ..errors import PosewrightError
from ..limits import MOST_SOURCES, MOST_TARGETS
from ..math import quat, vec
from ..math.vec import Array
from .model import Driver, Target, Transform

# Targets closer than this, in radians or units, would make the kernel matrix singular.
COINCIDENT = {"ROTATION": 1e-3, "TRANSLATION": 1e-5}
# Condition numbers of the kernel matrix.
SINGULAR = 1e10  # the inverse is noise, so the driver is refused
ILL_CONDITIONED = 1e4  # weights may jump, so there is a warning
ILL_CONDITIONED_POLYNOMIAL = 100  # the same for cubic and quintic kernels, which overshoot sooner
MIN_TOTAL = 1e-9  # of the weights, so that normalising never divides by zero
MIN_MEDIAN_SPAN = 1e-6  # radians or units, for the same reason
MIN_TWIST_NORM_SQUARED = 1e-12  # a swing of 180° leaves no twist to take out
CURVE_DECIMALS = 4  # points of a curve that agree to this many would merge into one key
_POWERS = {"LINEAR": 1, "CUBIC": 3, "QUINTIC": 5}


def kernel(function: str, distance: Array, radius: Array | float) -> Array:
    """Evaluate one of the radial basis functions in `settings.FUNCTIONS`."""
    values: Array
    if function == "GAUSSIAN":
        values = np.exp(-distance / radius**2)
    elif function == "EXPONENTIAL":
        values = np.exp(-2 * distance / radius)
    else:
        values = np.maximum(0.0, 1 - (distance / radius) ** _POWERS[function])
    return values


def axis_first(axis: str) -> list[int]:
    """Return the indices in a quaternion of w, the twist axis, and the next two axes."""
    return [0, *(1 + ("XYZ".index(axis) + step) % 3 for step in range(3))]


def features(values: Array, distance: str, axis: str) -> Array:
    """Return the numbers that a distance compares, from (..., 4) rotations or (..., 3) locations.

    The swing and twist distances use the swing-twist decomposition about `axis`.
    """
    if values.shape[-1] == 3:
        return values
    values = values * np.where(values[..., :1] < 0, -1.0, 1.0)
    w, a, b, c = np.moveaxis(values[..., axis_first(axis)], -1, 0)
    if distance == "TWIST_ANGLE":
        twist: Array = 2 * np.arctan2(a, w)[..., None]
        return twist
    if distance != "SWING_ANGLE":
        return values
    n = np.hypot(w, a)
    split = n * n > MIN_TWIST_NORM_SQUARED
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
    """A checked driver, prepared to give weights. Raises PosewrightError if it is not sound.

    Inputs are (..., bones, 4) quaternions from rest, or (..., bones, 3) locations. `rests` holds
    the source bones' rest rotations from their parents, (bones, 4).
    """

    def __init__(self, driver: Driver, rests: Array | None = None) -> None:
        self.driver, settings = driver, driver.settings
        self.settings, self.reads_rotation = settings, settings.read == "ROTATION"
        self.additive = settings.solver == "ADDITIVE"
        self.rests = rests if settings.space == "LOCAL" and self.reads_rotation else None
        self._check()
        size = (len(driver.targets), len(driver.sources), 4 if self.reads_rotation else 3)
        self.targets = np.reshape([self.values(each.sources) for each in driver.targets], size)
        self.median = self.values([driver.median] * len(driver.sources))
        self.apart = self.distance(self.targets[:, None], self.targets, self.distance_of(None))
        self._check_apart()
        self.radius = self._automatic_radius() if settings.automatic_radius else settings.radius
        self.warnings: list[str] = []
        self.inverse = None if self.additive or not driver.targets else self._inverse()

    def values(self, transforms: Sequence[Transform]) -> Array:
        """Return the input that has the source bones at these transforms."""
        return np.array(
            [each.quaternion if self.reads_rotation else each.location for each in transforms]
        )

    def features(self, values: Array, distance: str) -> Array:
        values = values if self.rests is None else quat.mul(self.rests, values)
        return features(values, distance, self.settings.twist_axis)

    def distance(self, first: Array, second: Array, distance: str) -> Array:
        """Return the distance between two inputs over all source bones, in radians or units."""
        a, b = (self.features(each, distance) for each in (first, second))
        each = vec.norm(a - b)
        if distance in ("SWING_ANGLE", "QUATERNION"):
            each = 4 * np.arcsin(np.minimum(np.minimum(each, vec.norm(a + b)) / 2, 1.0))
        return vec.norm(each)

    def distance_of(self, target: Target | None) -> str:
        """Name the kind of distance that a target uses, or with None the driver's own."""
        if not self.reads_rotation:
            return "EUCLIDEAN"
        own = target.settings.distance if target and self.additive else "DEFAULT"
        return self.settings.distance if own == "DEFAULT" else own

    def kernel_of(self, target: Target) -> tuple[str, float]:
        """Return the function and the radius that a target uses."""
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
        """Return each target's distance from its nearest neighbour, (targets,)."""
        return np.where(np.eye(len(self.apart), dtype=bool), np.inf, self.apart).min(
            axis=1, initial=np.inf
        )

    def weights(self, inputs: Array) -> Array:
        """Return each target's weight for these inputs, (..., targets)."""
        settings, found = self.settings, np.zeros((*inputs.shape[:-2], len(self.targets)))
        for index, target in enumerate(self.driver.targets):
            function, radius = self.kernel_of(target)
            apart = self.distance(inputs, self.targets[index], self.distance_of(target))
            found[..., index] = kernel(function, apart, radius)
            if (curve := self.curve_of(target)) is not None:
                found[..., index] = np.interp(found[..., index], *curve.T)
        if self.inverse is not None:
            found = np.clip(found @ self.inverse.T, 0.0, 1.0)
        total = np.maximum(found.sum(axis=-1, keepdims=True), MIN_TOTAL)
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
        return max(self.settings.median_max - self.settings.median_min, MIN_MEDIAN_SPAN)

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
        if not condition < SINGULAR:
            raise self._error(f"its targets cannot be told apart by this function. {mend}")
        polynomial = self.settings.function in ("CUBIC", "QUINTIC")
        if condition > (ILL_CONDITIONED_POLYNOMIAL if polynomial else ILL_CONDITIONED):
            self.warnings.append(
                f"The solve is ill-conditioned ({condition:.0e}), so weights may jump. {mend}"
            )
        return np.linalg.inv(matrix)

    def _check(self) -> None:
        driver, names = self.driver, [target.name for target in self.driver.targets]
        count = len(driver.sources)
        if not 0 < count <= MOST_SOURCES or len({*driver.sources}) < count:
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
            if len({round(x, CURVE_DECIMALS) for x, _ in target.curve}) < len(target.curve):
                raise self._error(
                    f"two points on the curve of '{target.name}' have one X. Move one."
                )

    def _check_apart(self) -> None:
        targets = self.driver.targets
        kinds = np.array([self.distance_of(target) for target in targets])
        for kind in set(kinds.tolist()):
            own = np.flatnonzero(kinds == kind)
            apart = self.distance(self.targets[own, None], self.targets[own], kind)
            coincident = np.triu(apart < COINCIDENT[self.settings.read], 1)
            for first, second in own[np.argwhere(coincident)]:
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
