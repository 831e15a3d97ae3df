"""Compute the weights of a pose driver's targets, by radial basis functions or gradient bands.

The drivers that network.py compiles compute the same.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from ..errors import PosewrightError
from ..limits import MOST_SOURCES, MOST_TARGETS
from ..math import quat, vec
from ..math.vec import Array
from .coordinates import exponential, features, logarithm, outer_planes, toward, wound_twist
from .model import Driver, Target, Transform

# Targets closer than this, in radians or units, would make the kernel matrix singular.
COINCIDENT = {"ROTATION": 1e-3, "TRANSLATION": 1e-5}
# Condition numbers of the kernel matrix.
SINGULAR = 1e10  # the inverse is noise, so the driver is refused
ILL_CONDITIONED = 1e4  # weights may jump, so there is a warning
ILL_CONDITIONED_POLYNOMIAL = 100  # the same for cubic and quintic kernels, which overshoot sooner
MIN_TOTAL = 1e-9  # of the weights, so that normalising never divides by zero
MIN_MEDIAN_SPAN = 1e-6  # radians or units, for the same reason
MOST_AT_REST = 1 - 1e-6  # of an activation, so that what is left of it can be divided by
MOST_BAND_SWING = math.radians(170)  # at 180°, a swing has no direction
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


def _apart(first: Array, second: Array, distance: str) -> Array:
    """Return the distance between two sets of features, (..., bones, n), over all the bones."""
    each = vec.norm(first - second)
    if distance in ("SWING_ANGLE", "QUATERNION"):
        each = 4 * np.arcsin(np.minimum(np.minimum(each, vec.norm(first + second)) / 2, 1.0))
    return vec.norm(each)


class CoincidenceError(PosewrightError):
    """Two targets are at one pose."""


def check_targets(driver: Driver) -> None:
    """Raise if a driver has too many targets, or one whose name is empty or taken."""
    names, who = [target.name for target in driver.targets], f"Pose driver '{driver.name}'"
    if len(names) > MOST_TARGETS:
        raise PosewrightError(f"{who}: it has more than {MOST_TARGETS} targets. Split it.")
    for name in names:
        if not name.strip() or names.count(name) > 1:
            raise PosewrightError(
                f"{who}: the target name '{name}' is empty or taken. Give another."
            )


class Solver:
    """A checked driver, prepared to give weights. Raises PosewrightError if it is not sound.

    Inputs are (..., bones, 4) quaternions from rest, or (..., bones, 3) locations. `rests` holds
    the source bones' rest rotations from their parents, (bones, 4).
    """

    def __init__(self, driver: Driver, rests: Array | None = None) -> None:
        self.driver, settings = driver, driver.settings
        self.settings, self.reads_rotation = settings, settings.read == "ROTATION"
        self.additive = settings.solver == "ADDITIVE"
        self.directional = settings.solver == "DIRECTIONAL"
        self.rests = rests if settings.space == "LOCAL" and self.reads_rotation else None
        self._check()
        self.count = len(driver.targets)
        self.rest = self.values([Transform()] * len(driver.sources))
        poses = [self.values(each.sources) for each in driver.targets]
        self.targets = np.reshape(poses, (self.count, *self.rest.shape))
        self.seam = self._seam()
        if self._lacks_rest():
            rest = Target("Rest", [Transform()] * len(driver.sources))
            self.driver = replace(driver, targets=[*driver.targets, rest])
            self.targets = np.concatenate([self.targets, [self.rest]])
        self.median = self.values([driver.median] * len(driver.sources))
        self.apart = self.distance(self.targets[:, None], self.targets, self.distance_of(None))
        self._check_apart()
        self.radius = self._automatic_radius() if settings.automatic_radius else settings.radius
        self.warnings = list(self._pose_warnings())
        interpolates = settings.solver == "INTERPOLATIVE" and self.count
        self.inverse = self._inverse() if interpolates else None

    def values(self, transforms: Sequence[Transform]) -> Array:
        """Return the input that has the source bones at these transforms."""
        return np.array(
            [each.quaternion if self.reads_rotation else each.location for each in transforms]
        )

    def features(self, values: Array, distance: str) -> Array:
        return features(self._in_space(values), distance, self.settings.twist_axis, self.seam)

    def _in_space(self, values: Array) -> Array:
        return values if self.rests is None else quat.mul(self.rests, values)

    def distance(self, first: Array, second: Array, distance: str) -> Array:
        """Return the distance between two inputs over all source bones, in radians or units."""
        return _apart(self.features(first, distance), self.features(second, distance), distance)

    def is_curved(self, distance: str) -> bool:
        """Tell whether a distance's features are quaternions, and not coordinates already."""
        return self.reads_rotation and distance != "TWIST_ANGLE"

    def coordinates(self, values: Array, distances: Sequence[str]) -> Array:
        """Return inputs as points of a flat space, (..., n): rotation vectors, twists or places."""
        parts = [
            logarithm(found) if self.is_curved(each) else found
            for each in distances
            for found in [self.features(values, each)]
        ]
        sizes = [(*each.shape[:-2], each.shape[-2] * each.shape[-1]) for each in parts]
        return np.concatenate(list(map(np.reshape, parts, sizes)), axis=-1)

    @property
    def band_distances(self) -> list[str]:
        """Name the distances whose coordinates the directional solver uses."""
        own = self.distance_of(None)
        return ["SWING_ANGLE", "TWIST_ANGLE"] if own == "QUATERNION" else [own]

    @property
    def sees_twist(self) -> bool:
        """Tell whether a twist is measured as an angle, so that the seam matters."""
        own = self.band_distances if self.directional else [self.distance_of(None)]
        return "TWIST_ANGLE" in (*own, *map(self.distance_of, self.driver.targets))

    def bands(self, index: int) -> tuple[Array, Array]:
        """Return how far the coordinates are from a target toward each other one, as `toward`."""
        if len(points := self._band_points) == 1:
            return np.zeros_like(points), np.zeros(1)
        return toward(points[index], np.delete(points, index, axis=0))

    @cached_property
    def _band_points(self) -> Array:
        return self.coordinates(self.targets, self.band_distances)

    def hold_planes(self, distance: str) -> tuple[Array, Array] | None:
        """Return the `outer_planes` on to which a pose beyond them is pulled back, if it is."""
        if not self.settings.hold:
            return None
        rest, targets = (self.coordinates(each, [distance]) for each in (self.rest, self.targets))
        planes = outer_planes(rest, targets, COINCIDENT[self.settings.read])
        return planes if len(planes[0]) else None

    def rest_activation(self, index: int) -> float:
        """Return what is taken off an additive target's activation to make it zero at rest."""
        if not (self.additive and self.settings.zero_at_rest):
            return 0.0
        target = self.driver.targets[index]
        away = self.distance(self.rest, self.targets[index], self.distance_of(target))
        function, radius = self.kernel_of(target)
        at_rest = away < COINCIDENT[self.settings.read]
        return 0.0 if at_rest else min(float(kernel(function, away, radius)), MOST_AT_REST)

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
        others = np.where(np.eye(len(self.apart), dtype=bool), np.inf, self.apart)
        nearest: Array = others.min(axis=1, initial=np.inf)[: self.count]
        return nearest

    def _band_activations(self, inputs: Array) -> Array:
        """Johansen's gradient band interpolation, before normalising."""
        points = self.coordinates(inputs, self.band_distances)
        found = np.zeros((*inputs.shape[:-2], len(self.targets)))
        for index, (slopes, offsets) in enumerate(map(self.bands, range(len(self.targets)))):
            found[..., index] = (points @ slopes.T + offsets).max(axis=-1)
        return np.clip(1 - (found if self.settings.hold else np.abs(found)), 0.0, 1.0)

    def _radial_activations(self, inputs: Array) -> Array:
        found = np.zeros((*inputs.shape[:-2], len(self.targets)))
        held = cache(partial(self._held_features, inputs))
        for index, target in enumerate(self.driver.targets):
            (function, radius), kind = self.kernel_of(target), self.distance_of(target)
            apart = _apart(held(kind), self.features(self.targets[index], kind), kind)
            floor = self.rest_activation(index)
            found[..., index] = np.maximum(kernel(function, apart, radius) - floor, 0) / (1 - floor)
            if (curve := self.curve_of(target)) is not None:
                found[..., index] = np.interp(found[..., index], *curve.T)
        return found

    def _held_features(self, inputs: Array, distance: str) -> Array:
        if (planes := self.hold_planes(distance)) is None:
            return self.features(inputs, distance)
        rest, points = (self.coordinates(each, [distance]) for each in (self.rest, inputs))
        past = (points @ planes[0].T + planes[1]).max(axis=-1, initial=1.0, keepdims=True)
        held: Array = (rest + (points - rest) / past).reshape(*inputs.shape[:-1], -1)
        return exponential(held) if self.is_curved(distance) else held

    def weights(self, inputs: Array) -> Array:
        """Return each target's weight for these inputs, (..., targets)."""
        settings = self.settings
        found = (self._band_activations if self.directional else self._radial_activations)(inputs)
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
        return np.where(found > settings.threshold, found, 0.0)[..., : self.count]

    @property
    def median_span(self) -> float:
        return max(self.settings.median_max - self.settings.median_min, MIN_MEDIAN_SPAN)

    def _automatic_radius(self) -> float:
        count = len(self.targets)
        if count > 1 and self.apart.any():
            return float(self.apart.sum() / (count * (count - 1)))
        # A lone target reaches as far as rest.
        away = float(self._from_rest().max(initial=0.0))
        return away if away > COINCIDENT[self.settings.read] else 1.0

    def _from_rest(self) -> Array:
        return self.distance(self.targets, self.rest, self.distance_of(None))

    def _lacks_rest(self) -> bool:
        """Tell whether the solve needs a target at rest, which drives nothing, and has none."""
        needed = self.settings.zero_at_rest or (self.directional and self.count == 1)
        return bool(
            needed and self.count and self._from_rest().min() >= COINCIDENT[self.settings.read]
        )

    def stored_twist(self, values: Array) -> Array:
        """Return the twists of inputs as their signs give them, (..., bones), whatever the seam."""
        return wound_twist(self._in_space(values), self.settings.twist_axis)

    def _seam(self) -> float:
        if not (self.settings.automatic_seam and self.reads_rotation):
            # Single precision must not move the usual seam.
            usual = abs(self.settings.twist_seam - math.pi) < 1e-6
            return math.pi if usual else self.settings.twist_seam
        at_rest = features(self._in_space(self.rest), "TWIST_ANGLE", self.settings.twist_axis)
        twists = np.append(self.stored_twist(self.targets), at_rest)
        return float(np.clip((twists.min() + twists.max()) / 2 + math.pi, 0, math.tau))

    def twists(self) -> Array:
        """Return the twists that the targets count as having, (targets, bones) in radians."""
        return self.features(self.targets, "TWIST_ANGLE")[: self.count, :, 0]

    def _pose_warnings(self) -> Iterator[str]:
        targets = self.driver.targets
        if self.sees_twist:
            stored, counted = np.degrees(
                [self.stored_twist(self.targets)[: self.count], self.twists()]
            )
            for at in map(tuple, np.argwhere(np.abs(stored - counted) > 180)):
                yield (
                    f"Target '{targets[at[0]].name}' has a twist of {stored[at]:.0f}°, which is "
                    f"past the seam and counts as {counted[at]:.0f}°. Move the seam, under Solver."
                )
        if self.directional and self.is_curved(kind := self.band_distances[0]):
            swings = vec.norm(logarithm(self.features(self.targets, kind)))
            for index in np.flatnonzero((swings > MOST_BAND_SWING).any(axis=1)).tolist():
                yield (
                    f"Target '{targets[index].name}' points almost opposite to rest, where "
                    "directional weights jump. Use the Interpolative solver."
                )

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
        driver, count = self.driver, len(self.driver.sources)
        if not 0 < count <= MOST_SOURCES or len({*driver.sources}) < count:
            raise self._error(f"give it 1 to {MOST_SOURCES} different source bones.")
        check_targets(driver)
        if self.settings.space == "EVAL" and driver.eval_bone in ("", *driver.sources):
            raise self._error("pick an eval-space bone that is not a source.")
        for target in driver.targets:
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
