"""Carry an animal's tail, neck and wings in its own way, and keep them out of the floor."""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from ..anim.clip import Clip
from ..ik.motion import Motion
from ..math import quat, vec
from ..math.vec import FLAT, FORWARD, LEFT, UP, Array
from ..rig.body.animal import animal_parts
from ..rig.body.model import Body, per_body
from ..rig.reference import rest_bearing
from .source import SourceMetrics

# Of a tail's rise that only brings the source's to where the character's rests. What is left keeps
# a small wag alive.
TAIL_YIELD = 0.8
CLEARANCE = 0.15  # leg lengths under a part that the source lacks, as Foot IK may lower the body
MAX_LIFT = np.radians(60)  # a part that needs more is under a body that lies on it
LIFTS_WITHIN = (0.2, 0.6)  # the level share of the way out, over which a part can swing up
LEVER = (0.2, 0.4)  # shares of its length from the joint, over which a point comes to lift it
_OUTLINE = np.vstack(
    [np.eye(3), -np.eye(3), vec.unit(np.indices((2, 2, 2)).reshape(3, -1).T - 0.5)]
)


class _Appendage:
    """A chain that hangs from the trunk, with the outermost points of all that it carries."""

    def __init__(self, body: Body, bones: tuple[int, ...], outward: Array) -> None:
        skeleton, skin = body.skeleton, body.skeleton.skin
        self.names = [skeleton.names[bone] for bone in bones]
        self.outward = quat.unrotate(rest_bearing(body), outward)
        ends = np.vstack([skeleton.heads[list(bones)], skeleton.tails[bones[-1]]])
        steps = np.diff(ends, axis=0)
        if len(bones) > 1:  # importers make up the tail of a last bone
            steps[-1] = steps[-2]
        self.directions, lengths = vec.unit(steps), vec.norm(steps)
        self.length = max(float(lengths.sum()), vec.TINY)
        self.shares = (np.cumsum(lengths) - lengths / 2) / self.length
        self.family = [skeleton.names[bone] for bone in (bones[0], *skeleton.below(bones[0]))]
        self._points = []
        for bone, onward in zip(bones, (*bones[1:], None), strict=True):
            beyond = set() if onward is None else {onward, *skeleton.below(onward)}
            own = [each for each in (bone, *skeleton.below(bone)) if each not in beyond]
            points = skeleton.heads[own]
            if skin:
                points = np.vstack([points, skin.points[np.isin(skin.owners, own)]])
            self._points.append(points[np.unique((points @ _OUTLINE.T).argmax(axis=0))])
        self.lowest = float(np.concatenate(self._points)[:, 2].min())

    def points(self, clip: Clip) -> Array:
        """Return the outermost points in the world, (N, points, 3)."""
        bones = map(clip.skeleton.index, self.names)
        paths = (
            clip.carry(b, point)
            for b, own in zip(bones, self._points, strict=True)
            for point in own
        )
        return np.stack(list(paths), axis=1)

    def pitch(self, directions: Array) -> Array:
        """Return how far (..., 3) directions at rest rise from straight outward, in radians."""
        angles: Array = np.arctan2(directions[..., 2], directions @ self.outward)
        return angles


@per_body
def _appendages(body: Body) -> dict[str, _Appendage]:
    parts = animal_parts(body)
    parts["neck"] = parts.get("neck", ()) + parts.get("head", ())
    ways = {"neck": FORWARD, "tail": -FORWARD}
    ways |= {
        name: LEFT if name.endswith("L") else -LEFT for name in parts if name.startswith("wing")
    }
    return {
        name: _Appendage(body, parts[name], way) for name, way in ways.items() if parts.get(name)
    }


def unpaired_bones(source: Body, target: Body) -> list[str]:
    """Name the bones of the target's tail, neck and wings, where the source has none."""
    own, other = _appendages(target), _appendages(source)
    return [bone for name, part in own.items() if name not in other for bone in part.family]


class Carriage:
    """Prepared for two animals that stand at rest, the target on the height `rest_floor`."""

    def __init__(self, source: Body, target: Body, rest_floor: float) -> None:
        self._source, self._target = _appendages(source), _appendages(target)
        self._rest_floor = rest_floor

    def applied_to(
        self,
        motion: Motion,
        clip: Clip,
        metrics: SourceMetrics,
        floor: Array,
        running: Container[str],
    ) -> Motion:
        """Correct `motion`, which has the angles of the source's `clip`, over its `floor`.

        `running` names the chains that run. A part that the source lacks is keyed at rest, or it
        would keep whatever pose the character's last action left it in.
        """
        skeleton, clear = motion.body.skeleton, CLEARANCE * motion.body.leg_length()
        for name, part in self._target.items():
            model, whole = self._source.get(name), {*part.family} <= {*skeleton.names}
            if model is None and whole:
                bones = {*map(skeleton.index, part.family)}
                motion = replace(motion, driven=motion.driven | (bones - motion.resting))
            elif name not in running or not {*part.names} <= {*skeleton.names}:
                continue
            if model and name == "tail":  # Body Contact keeps this one out of the floor
                motion = _with_own_pitch(motion, part, model)
                continue
            # It may go as deep as it is at rest, or as the source's does in flight or in water.
            depth = np.array([min(part.lowest - self._rest_floor, 0.0 if model else clear)])
            if model:
                scale = np.maximum(
                    motion.body.leg_length() / metrics.leg, part.length / model.length
                )
                under = model.points(clip)[..., 2].min(axis=1) - metrics.floor
                depth = np.minimum(depth, under * scale)
            motion = _lifted(motion, part, floor + depth)
        return motion


def _with_own_pitch(motion: Motion, tail: _Appendage, model: _Appendage) -> Motion:
    """Hold back the part of a tail's rise or fall that its own rest has already.

    A fox lifts its hanging tail level to walk. A tail that rests level would otherwise stand up.
    """
    clip, bones = motion.clip, [*map(motion.body.skeleton.index, tail.names)]
    at_rest, trunk = tail.pitch(tail.directions), clip.parent_rotation(bones[0])[:, None]
    lead = at_rest - np.interp(tail.shares, model.shares, np.unwrap(model.pitch(model.directions)))
    posed = quat.unrotate(trunk, quat.rotate(clip.rotations[:, bones], tail.directions))
    rise, lead = (
        np.arcsin(np.clip(posed[..., 2], -1, 1)) - np.arcsin(tail.directions[:, 2]),
        vec.wrap(lead),
    )
    limit = np.maximum(np.abs(lead), vec.TINY)
    held = np.sign(lead) * limit * np.tanh(np.maximum(TAIL_YIELD * rise * np.sign(lead), 0) / limit)
    axis = quat.rotate(trunk, vec.cross(tail.outward, UP))
    turned = quat.mul(quat.from_rotvec(axis * -held[..., None]), clip.rotations[:, bones])
    return motion.reposed(dict(zip(bones, turned.swapaxes(0, 1), strict=True)))


def _lifted(motion: Motion, part: _Appendage, floor: Array) -> Motion:
    """Swing a part up about its first joint until none of it is under `floor`, (1,) or (N,)."""
    clip, first = motion.clip, motion.body.skeleton.index(part.names[0])
    pivot, level = (
        clip.positions[:, first],
        quat.rotate(clip.parent_rotation(first), part.outward) * FLAT,
    )
    outward, offsets = vec.unit(level), part.points(clip) - pivot[:, None]
    out, up = vec.dot(offsets, outward[:, None]), offsets[..., 2]
    radius, gap = np.maximum(np.hypot(out, up), vec.TINY), (floor - pivot[:, 2])[:, None]
    needed = np.arcsin(np.clip(gap / radius, -1, 1)) - np.arctan2(up, out)
    # Points near the joint cannot be lifted far, and would only swing the rest of the part.
    lever = vec.smoothstep(radius / part.length, *LEVER)
    angle = np.where(up < gap, needed * lever, 0.0).max(axis=1)
    angle = np.minimum(angle, MAX_LIFT) * vec.smoothstep(vec.norm(level), *LIFTS_WITHIN)
    turn = quat.from_rotvec(vec.cross(outward, UP) * angle[:, None])
    return motion.reposed({first: quat.mul(turn, clip.rotations[:, first])})
