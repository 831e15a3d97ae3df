"""Sample a rig's poses, fit shapes to them, and measure the finished result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from bpy.types import Action, Object

from ...bridge.anim import sampling
from ...bridge.correctives.puppet import Puppet
from ...bridge.correctives.skin_gauge import SkinGauge
from ...bridge.pose_driver.plan import solver_for
from ...core.correctives import fitting
from ...core.correctives.fitting import NEGLIGIBLE, JointSamples, Samples
from ...core.correctives.ramps import Ramp
from ...core.errors import PosewrightError
from ...core.math import quat, vec
from ...core.math.vec import Array
from ...core.pose_driver.model import Driver
from .choice import Subject
from .install import Shape
from .studio import Reading, Studio, studio_for

_POSES = 600  # from the joints' ranges
_FEWEST_POSES = 150  # on a dense mesh
_MOST_READINGS = 15_000_000  # poses times points, at 30 bytes each
_TEST_POSES = 40  # that are kept back, to measure the result on
_ACTION_SHARE = 0.25  # the most frames of an action that are fitted, for each of those
_ACTION_WEIGHT = 0.4  # the share of the fit that an action has
_FULL_ACTION = 20  # frames; a shorter action has less, or a few poses would take all the shapes
# Capture, dance and stylised animation go past a joint's range, where a shape would stop growing.
_BEYOND_SHARE, _BEYOND_WEIGHT = 0.35, 0.12  # of the poses from ranges, and of the fit
_TURNED = np.radians(20)  # a bone that an action turns this far from rest is a joint too
_STRAYING = 0.7  # of the skin's own move; a reference that is further off does not follow the rig
_NAMED_PART = 0.5  # of a shape's direction; a lesser swing or twist is left out of its name


@dataclass(frozen=True, eq=False)
class _Poses:
    """Poses of the rig, or frames of an action."""

    fitted: list[Any]
    weights: Array  # (fitted,)
    tested: list[Any]


@dataclass(frozen=True, eq=False)
class Fit:
    """The shapes, and what is needed to measure them once they are on the meshes."""

    shapes: list[Shape]
    points: Array  # the studio's points that the joints affect
    tested: list[Any]  # poses
    before: list[Reading]  # in each of those


class Fitter:
    """One run, up to the shapes. It changes only the rig's pose."""

    def __init__(
        self, puppet: Puppet, action: Action | None, progress: Callable[[float], None]
    ) -> None:
        self.puppet, self.action, self.progress = puppet, action, progress
        span = sampling.frame_range(puppet.rig, action) if action else None
        self.frames = np.arange(span[0], span[1] + 1) if span else np.zeros(0, int)

    def turned_by_action(self, studio: Studio) -> list[int]:
        """List the skinned bones that the action turns far, besides twist bones."""
        joints, skeleton = self.puppet.joints, self.puppet.joints.skeleton
        bones = [b for b in skeleton.order if skeleton.deforms(b) and skeleton.parents[b] >= 0]
        bones = [each for each in bones if each not in joints.twist_bones]
        shown = [studio.show(each, self.action) for each in _spread(self.frames, _TEST_POSES)]
        if not (shown and bones):
            return []
        angles = quat.angle(self.puppet.rotations(np.array(shown), bones)).max(axis=0)
        return [bones[n] for n in np.argsort(-angles) if angles[n] > _TURNED]

    def effects(self, studio: Studio, joints: Sequence[int], other: Object | None) -> Array:
        """Turn each joint alone, and return the RMS gaps that it opens, (joints, points)."""
        turns = {joint: quat.identity(3 * len(joints) + 1) for joint in joints}
        for number, joint in enumerate(joints):
            turns[joint][3 * number + 1 :][:3] = self.puppet.joints.range_of(joint).extremes()
        rest, *poses = self.puppet.poses(turns, 3 * len(joints) + 1)
        studio.show(rest)
        start = studio.joined(SkinGauge.skinned)
        squares, moved = np.zeros((len(joints), len(start)), np.float32), 0.0
        for number, pose in enumerate(poses):
            studio.show(pose)
            gaps = studio.read(np.arange(len(start)), counting=False).wanted
            squares[number // 3] += vec.dot(gaps, gaps)
            moved += np.sum((studio.joined(SkinGauge.skinned) - start) ** 2) if other else 0.0
            self.progress(0.1 * number / len(poses))
        if other and squares.sum() > _STRAYING**2 * moved:
            raise PosewrightError(
                f"The reference '{other.name}' does not follow '{self.puppet.rig.name}'. "
                "Give it an Armature modifier with that rig."
            )
        effects: Array = np.sqrt(squares / 3)
        return effects

    def poses(self, joints: Sequence[int], own: int) -> _Poses:
        """Make `own` poses from the joints' ranges, and add frames of the action."""
        tested = _spread(self.frames[2::5], _TEST_POSES)
        frames = _spread(np.setdiff1d(self.frames, tested), round(own * _ACTION_SHARE))
        random = np.random.default_rng(0)
        beyond = round(own * _BEYOND_SHARE)
        sizes = np.array([own - beyond, beyond, len(frames)])
        turns = {j: self.puppet.sample(j, _TEST_POSES + sizes[0], beyond, random) for j in joints}
        made = list(self.puppet.poses(turns, _TEST_POSES + own))
        played = _ACTION_WEIGHT * min(len(frames) / _FULL_ACTION, 1.0)
        shares = np.array([1 - played - _BEYOND_WEIGHT, _BEYOND_WEIGHT, played])
        weights = np.repeat(shares / np.maximum(sizes, 1), sizes)
        return _Poses(made[_TEST_POSES:] + frames, weights, tested or made[:_TEST_POSES])

    def sample(self, studio: Studio, points: Array, poses: _Poses) -> tuple[Samples, Array]:
        """Measure the points in the fitted poses. Also returns the pose bones' matrices in each."""
        gaps = np.empty((len(poses.fitted), len(points), 3), np.float32)
        slopes, matrices = np.empty((*gaps.shape, 3), np.float16), []
        for number, pose in enumerate(poses.fitted):
            matrices.append(studio.show(pose, self.action))
            reading = studio.read(points)
            gaps[number], slopes[number] = reading.wanted, reading.slopes
            self.progress(0.1 + 0.5 * number / len(gaps))
        if not (np.isfinite(gaps).all() and np.isfinite(matrices).all()):
            raise PosewrightError(
                f"The poses or meshes of '{self.puppet.rig.name}' have values that are not "
                "numbers. Mend its keys and vertices."
            )
        return Samples(gaps, slopes, poses.weights, studio.counts[points]), np.array(matrices)

    def read(self, studio: Studio, points: Array, poses: Sequence[Any]) -> Iterator[Reading]:
        for pose in poses:
            studio.show(pose, self.action)
            yield replace(studio.read(points), slopes=np.zeros(0))

    def fit(self, studio: Studio, joints: list[int], budget: int, other: Object | None) -> Fit:
        puppet, effects = self.puppet, self.effects(studio, joints, other)
        regions = fitting.region_of(effects)
        if not len(points := np.flatnonzero(regions.any(axis=0))):
            return Fit([], points, [], [])
        count = int(np.clip(_MOST_READINGS // len(points), _FEWEST_POSES, _POSES))
        poses, effects = self.poses(joints, count), effects[:, points]
        samples, matrices = self.sample(studio, points, poses)
        rotations, described = puppet.rotations(matrices, joints), []
        for number, joint in enumerate(joints):
            axis, mirror = puppet.twist_axis(joint), puppet.mirror_of(joint)
            pair = (joints.index(mirror[0]), mirror[1]) if mirror and mirror[0] in joints else ()
            own = quat.to_rotvec(rotations[:, number])
            described.append(JointSamples(axis, own, effects[number], *pair))
        chosen = fitting.choose_ramps(samples, described, budget)
        if not chosen:
            return Fit([], points, [], [])
        drivers = [self._driver(joints[number], ramp) for number, ramp in chosen]
        values = [
            solver_for(puppet.rig, driver).weights(rotations[:, [number]]) @ np.array(ramp.values)
            for driver, (number, ramp) in zip(drivers, chosen, strict=True)
        ]
        owners = [number for number, _ in chosen]
        solved = fitting.solve_shapes(samples, effects, owners, np.transpose(values))
        self.progress(0.7)
        shapes = [
            Shape(driver, ramp.values, offsets)
            for driver, (_, ramp), own in zip(drivers, chosen, solved, strict=True)
            if (offsets := _by_mesh(studio, points, own))
        ]
        return Fit(shapes, points, poses.tested, list(self.read(studio, points, poses.tested)))

    def _driver(self, joint: int, ramp: Ramp) -> Driver:
        puppet, words = self.puppet, list[str]()
        if vec.norm(ramp.swing) > _NAMED_PART:
            swing = puppet.axes_of(joint) @ ramp.swing
            ways = (1, -1) if ramp.angles[0] < 0 else (1,)
            words.append("-".join(puppet.joints.word_for(joint, way * swing) for way in ways))
        words += ["Twist"] if vec.norm(ramp.twist) > _NAMED_PART else []
        name = " ".join([puppet.joints.skeleton.names[joint], *words])
        driver = ramp.driver(name, *puppet.source_of(joint))
        pairs = zip(driver.targets, puppet.controls_for(joint, ramp.rotations()), strict=True)
        return replace(driver, targets=[replace(each, controls=own) for each, own in pairs])


def _spread(frames: Array, most: int) -> list[Any]:
    """Keep at most this many frames, evenly spread."""
    kept = np.linspace(0, len(frames) - 1, min(most, len(frames))).round().astype(int)
    return list(frames[kept].tolist())


def _by_mesh(studio: Studio, points: Array, offsets: Array) -> dict[Object, Array]:
    """Spread offsets of the studio's points to the vertices of the meshes that they move."""
    whole = np.zeros((studio.starts[-1], 3), np.float32)
    whole[points] = offsets
    parts = zip(studio.gauges, studio.scales, np.split(whole, studio.starts[1:-1]), strict=True)
    return {g.mesh: own[g.point_of] / s for g, s, own in parts if np.abs(own).max() > NEGLIGIBLE}


def measure(fitter: Fitter, subjects: Sequence[Subject], fit: Fit) -> tuple[float, float]:
    """Return the RMS distance before and after, from what the compiled drivers now do."""
    with studio_for(fitter.puppet, subjects) as studio:
        counts, sums = studio.counts[fit.points], np.zeros(2)
        for then, now in zip(fit.before, fitter.read(studio, fit.points, fit.tested), strict=True):
            left = then.wanted - (now.added - then.added)
            sums += [counts @ vec.dot(each, each) for each in (then.wanted, left)]
    before, after = studio.size * np.sqrt(sums / counts.sum() / len(fit.tested))
    return max(float(before), vec.TINY), float(after)
