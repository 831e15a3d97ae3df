"""Find a character's main joints and how far each moves, and make poses within those ranges."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from ..anim.clip import Clip
from ..anim.skeleton import Skeleton
from ..errors import PosewrightError
from ..math import quat, vec
from ..math.vec import Array
from ..rig.body.appendages import tail_of
from ..rig.body.creature import find_walker
from ..rig.body.extras import twist_bones
from ..rig.body.model import Body, Limb

# For two swings and the twist: the least, the commonest and the most, in degrees. The first swing
# is toward the direction in the comment, and the second is outward, or else across the first.
_SPANS = {
    "upper_arm": ((-55, -30, 110), (-45, 0, 90), (-125, 0, 125)),  # up, then forward
    "forearm": ((0, 30, 150), (-8, 0, 8), (-70, 0, 70)),  # forward, from straight
    "hand": ((-65, 0, 65), (-65, 0, 65), (-80, 0, 80)),
    "thigh": ((-35, 5, 120), (-25, 3, 70), (-55, 0, 55)),  # forward, from hanging
    "shin": ((0, 15, 155), (-8, 0, 8), (-20, 0, 20)),  # back, from straight
    "foot": ((-55, 5, 55), (-35, 0, 35), (-25, 0, 25)),  # up
    "toe": ((-30, 0, 55), (-5, 0, 5), (-5, 0, 5)),  # up
    "clavicle": ((-12, 0, 30), (-18, 0, 18), (-10, 0, 10)),  # up
    "spine": ((-35, 0, 70), (-35, 0, 35), (-40, 0, 40)),  # forward, of the whole chain
    "neck": ((-40, 0, 35), (-22, 0, 22), (-32, 0, 32)),  # likewise
    "head": ((-35, 0, 28), (-20, 0, 20), (-38, 0, 38)),  # forward
    "animal_leg": ((-85, 0, 85), (-20, 0, 20), (-20, 0, 20)),  # forward
    "other": ((-60, 0, 60), (-60, 0, 60), (-45, 0, 45)),
}
_ARM_NEUTRAL = np.array([0.75, 0.2, -0.6])  # outward, forward and up: the middle of an arm's reach
_CLEAR_BEND = np.radians(25)  # a limb that rests straighter does not show which way it bends
_CHAIN_SHARING = 0.7  # each of n bones gets 1 / n ** this of its chain's range
# Real motion has more slight turns, and more extreme ones, than a triangular distribution.
_MILD_SHARE, _WILD_SHARE = 0.3, 0.2
_FURTHEST = np.radians([115, 115, 165])  # about each axis, for a turn beyond the range
_BODY_WORDS = (("Left", "Right"), ("Forward", "Back"), ("Up", "Down"))


@dataclass(frozen=True, eq=False)
class Range:
    """How a bone turns on its parent. Vectors and rotations are in the world, at rest."""

    axes: Array  # (3, 3): of two swings, and of the twist, in the neutral pose
    spans: Array  # (3, 3): the least, the commonest and the most radians about each
    neutral: Array = field(default_factory=quat.identity)  # from rest to where the angles are zero

    @property
    def along(self) -> Array:
        """The direction in which the bone points at rest."""
        return quat.unrotate(self.neutral, self.axes[2])

    def turns(self, angles: Array) -> Array:
        """Return the rotations from rest, (n, 4), that have these angles, (n, 3)."""
        swings = quat.from_rotvec(angles[:, :2] @ self.axes[:2])
        twists = quat.from_rotvec(angles[:, 2:] * self.axes[2])
        return quat.mul(quat.mul(swings, twists), self.neutral)

    def sample(self, count: int, random: np.random.Generator) -> Array:
        """Return `count` rotations from rest, (count, 4), with the commonest drawn most."""
        (least, commonest, most), kinds = self.spans.T, random.random((count, 1))
        angles = random.triangular(least, commonest, most, (count, 3))
        angles = np.where(kinds < _MILD_SHARE, (angles + commonest) / 2, angles)
        wild = random.uniform(least, most, (count, 3))
        return self.turns(np.where(kinds > 1 - _WILD_SHARE, wild, angles))

    def sample_beyond(self, count: int, random: np.random.Generator) -> Array:
        """Return rotations as `sample` does, but most go up to twice as far about one axis."""
        least, commonest, most = self.spans.T
        low = np.maximum(2 * least - commonest, np.minimum(least, -_FURTHEST))
        high = np.minimum(2 * most - commonest, np.maximum(most, _FURTHEST))
        far = random.integers(0, 4, (count, 1)) == np.arange(3)
        angles = random.triangular(least, commonest, most, (count, 3))
        return self.turns(np.where(far, random.uniform(low, high, (count, 3)), angles))

    def extremes(self) -> Array:
        """Return a far rotation from rest about each axis, (3, 4)."""
        least, _, most = self.spans.T
        return self.turns(np.diag(0.75 * np.where(most >= -least, most, least)))


def _range(along: Array, spans: Array, toward: Array, outward: Array, rest: Array | None) -> Range:
    """Make a range about the direction `along`, for a bone that points along `rest` at rest."""
    along = vec.unit(along) if vec.norm(along) > 0 else vec.UP
    hinges = vec.cross(along, np.array([toward, outward, *np.eye(3)]))
    first = vec.unit(next(each for each in hinges if vec.norm(each) > 0.1))
    second = vec.cross(along, first)
    second = second if vec.cross(second, along) @ outward >= 0 else -second
    neutral = quat.identity() if rest is None else quat.between(vec.unit(rest), along)
    return Range(np.array([first, second, along]), spans, neutral)


class Joints:
    """The ranges of a skeleton's bones. `main` lists the joints of its body.

    Of a skeleton in which no body is found, every skinned bone that has a parent is a main joint.
    """

    def __init__(self, skeleton: Skeleton) -> None:
        self.skeleton, self._frame = skeleton, np.array([vec.LEFT, vec.FORWARD, vec.UP])
        self._ranges: dict[int, Range] = {}
        self._hinges: set[int] = set()
        self._followers: dict[int, tuple[int, float]] = {}  # twist bones: the joint, and its share
        body = None
        with suppress(PosewrightError):
            body = find_walker(Clip.at_rest(skeleton))
        if body:
            self._read(body)
        skinned = (b for b in skeleton.order if skeleton.deforms(b))
        self.main = [b for b in self._ranges or skinned if self.skeleton.parents[b] >= 0]

    def range_of(self, bone: int) -> Range:
        return self._ranges.get(bone) or self._plain(bone, "other", self._frame[1])

    def word_for(self, bone: int, swing: Array) -> str:
        """Name the way in which a swing from rest, a rotation vector, moves a bone's far end."""
        own = self.range_of(bone)
        if bone in self._hinges and abs(bend := vec.unit(swing) @ own.axes[0]) > 0.7:
            return "Bend" if bend > 0 else "Straighten"
        moves = self._frame @ vec.cross(swing, own.along)
        axis = int(np.abs(moves).argmax())
        return _BODY_WORDS[axis][int(moves[axis] < 0)]

    def posed(self, turns: Mapping[int, Array], count: int) -> Clip:
        """Make `count` poses from rotations from rest, (count, 4) by bone. Twist bones follow."""
        rest = Clip.at_rest(self.skeleton)
        rotations, offsets = (np.repeat(each, count, axis=0) for each in rest.local())
        for bone, (joint, share) in self._followers.items():
            if joint in turns:
                along = self.range_of(joint).along
                angles = share * quat.twist_angle(turns[joint], along)
                rotations[:, bone] = quat.from_axis_angle(along, angles)
        for bone, turn in turns.items():
            rotations[:, bone] = turn
        return rest.from_local(rotations, offsets)

    @property
    def twist_bones(self) -> set[int]:
        """The bones that only spread the twist of a joint."""
        return set(self._followers)

    def _direction(self, bone: int) -> Array:
        """Return the way that a bone points: to its children, since tails are often arbitrary."""
        skeleton = self.skeleton
        own = skeleton.tails[bone] - skeleton.heads[bone]
        children = skeleton.children[bone]
        onward = skeleton.offsets[children].mean(axis=0) if children else own
        return vec.unit(onward if vec.norm(onward) > 0.1 * vec.norm(own) else own)

    def _plain(self, bone: int, kind: str, toward: Array, along: Array | None = None) -> Range:
        along = self._direction(bone) if along is None else along
        return _range(along, np.radians(_SPANS[kind]), toward, self._frame[0], None)

    def _read(self, body: Body) -> None:
        whole, own = body.skeleton, {name: bone for bone, name in enumerate(self.skeleton.names)}
        real = {
            b: own[n] for b, n in enumerate(whole.names) if n in own and b not in whole.stand_ins
        }
        above = {bone: next((real[b] for b in whole.above(bone) if b in real), -1) for bone in real}
        self.skeleton = self.skeleton.reparented(
            {real[b]: p for b, p in above.items() if p not in (-1, self.skeleton.parents[real[b]])}
        )
        left = body.across(body.rest)[0]
        up = vec.unit(body.torso(body.rest)[0]) if body.arms and not body.stoops else vec.UP
        forward = vec.unit(vec.cross(left, up))
        self._frame = np.array([left, forward, vec.cross(forward, left)])
        ranges = dict(self._trunk(body, real))
        for limb in body.limbs.values():
            ranges |= self._limb(body, limb, real)
            for each in twist_bones(body, limb):
                joint = limb.end if each.segment else limb.upper
                if joint in real and each.bone in real and not each.inline:
                    share = each.along if each.segment else each.along - 1
                    self._followers[real[each.bone]] = real[joint], share
        self._ranges = {real[bone]: each for bone, each in ranges.items() if bone in real}

    def _trunk(self, body: Body, real: Mapping[int, int]) -> Iterator[tuple[int, Range]]:
        left, forward, up = self._frame
        chains: list[tuple[str, Sequence[int]]] = [("other", tail_of(body))]
        chains += [(kind, body.parts.get(kind, ())) for kind in ("spine", "neck", "head")]
        for kind, chain in chains:
            spans = np.radians(_SPANS[kind]) / max(len(chain), 1) ** _CHAIN_SHARING
            for bone in (each for each in chain if each in real):
                upright = body.arms and not body.stoops and kind != "other"
                along = up if upright else self._direction(real[bone])
                yield bone, _range(along, spans, vec.cross(left, along), left, None)
        for side in "LR":
            for bone in (each for each in body.parts.get(f"clavicle.{side}", ()) if each in real):
                spans = np.radians(_SPANS["clavicle"])
                yield bone, _range(self._direction(real[bone]), spans, up, forward, None)

    def _limb(self, body: Body, limb: Limb, real: Mapping[int, int]) -> dict[int, Range]:
        left, forward, up = self._frame
        outward = left if limb.side == "L" else -left
        upper, lower = (vec.unit(each[0]) for each in limb.segments(body.rest))
        spans = {kind: np.radians(each) for kind, each in _SPANS.items()}
        if limb.kind == "leg" and (not body.arms or body.crouches or body.stoops):
            bones = [b for b in real if b in (*body.parts.get(limb.name, limb.bones), limb.toe)]
            return {b: self._plain(real[b], "animal_leg", forward) for b in bones}
        if limb.kind == "arm":
            neutral = _ARM_NEUTRAL @ np.array([outward, forward, up])
            found = {limb.upper: _range(neutral, spans["upper_arm"], up, forward, upper)}
            bends, hinge = forward, spans["forearm"]
        else:
            found = {limb.upper: _range(-up, spans["thigh"], forward, outward, upper)}
            bends, hinge = -forward, spans["shin"]
        if limb.name not in body.rigid and limb.lower in real:
            axis = vec.cross(upper, lower if vec.angle(upper, lower) > _CLEAR_BEND else bends)
            axis = vec.unit(axis)
            hinge[0] -= np.arctan2(vec.cross(upper, lower) @ axis, upper @ lower)
            found[limb.lower] = _range(lower, hinge, vec.cross(axis, lower), outward, None)
            self._hinges.add(real[limb.lower])
        if limb.end is not None and limb.kind == "arm":
            found[limb.end] = _range(lower, spans["hand"], forward, up, None)
        elif limb.end is not None:
            found[limb.end] = _range(forward, spans["foot"], up, outward, None)
        if limb.toe is not None:
            found[limb.toe] = _range(forward, spans["toe"], up, outward, None)
        return found
