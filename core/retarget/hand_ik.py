"""Move the hands from where the source's limb angles leave them, to suit other proportions."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..anim.clip import Clip
from ..ik.motion import Motion
from ..math import quat, vec
from ..math.vec import UP, Array
from ..rig.body.model import Body
from ..rig.reference import limb_axes
from ..settings import HandSettings
from ..steps.pins import SOFT_REACH, palm, palm_length
from .character import Character
from .source import SourceMetrics

# In arm lengths.
TOUCHING, ON_FLOOR, OFF_FLOOR, HALF_THICKNESS, MISSED = 0.3, 0.15, 0.5, 0.03, 0.12
EASED = 0.2  # the last share of Max Turn, in which the arms slow down


class Hands:
    def __init__(self, source: Body, character: Character, settings: HandSettings) -> None:
        self._source, self._settings, body = source, settings, character.body
        self._arm = float(np.mean([arm.length(body.rest) for arm in body.arms]))
        self._palms = palm_length(source), palm_length(body)
        self._wingspans = _wingspan(body) / _wingspan(source)

    def place(
        self,
        motion: Motion,
        clip: Clip,
        metrics: SourceMetrics,
        floor: Array,
        weights: Mapping[str, float],
        ik: Mapping[str, float],
    ) -> Motion:
        """`weights` and `ik` are those of the chains that run."""
        arms, settings = motion.body.arms, self._settings
        if not any(shares := [weights.get(arm.name, 0.0) for arm in arms]):
            return motion
        if settings.arm_spacing:
            motion = _spaced(motion, settings.arm_spacing, shares)
        if any(goals := [ik.get(arm.name, 0.0) for arm in arms]):
            motion = _turned(motion, _reaching(motion, self._to_goals(motion, clip, goals)))
        if not (settings.hand_turn and (settings.hands_together or settings.hands_on_floor)):
            return motion
        palms, posed = self._palms_of(motion, clip, metrics), motion

        def touching(rise: Array | float) -> dict[int, Array]:
            moves = self._to_touch(posed, clip, palms, metrics, floor - rise, shares)
            return _limited(posed, _reaching(posed, moves), settings.hand_turn)

        def arms_after(rise: Array) -> dict[int, Array]:
            moving = (arm for arm, share in zip(arms, shares, strict=True) if share)
            return {b: posed.clip.rotations[:, b] for a in moving for b in a.bones} | touching(rise)

        lowest = min(
            ((palms[0][..., 2] - metrics.floor) / metrics.arm).min(),
            ((palms[1][..., 2] - floor) / self._arm).min(),
        )
        if settings.hands_on_floor and lowest < OFF_FLOOR:
            motion = replace(motion, arms_after=arms_after)
        return _turned(motion, touching(0.0))

    def advice(self, motion: Motion, clip: Clip, metrics: SourceMetrics, floor: Array) -> list[str]:
        """Whether Max Turn is what keeps the hands from touching as the source's do."""
        motion, clip = replace(motion, clip=motion.clip.sampled(60)), clip.sampled(60)
        theirs, ours = palms = self._palms_of(motion, clip, metrics)
        rotations = _reaching(
            motion, self._to_touch(motion, clip, palms, metrics, floor, [1.0, 1.0])
        )
        short = self._palms_of(_turned(motion, rotations), clip, metrics)[1] - ours
        near = vec.norm(theirs[0] - theirs[1]) < 1.5 * TOUCHING * metrics.arm
        down = theirs[..., 2] - metrics.floor < ON_FLOOR * metrics.arm
        misses = {
            "each other": vec.norm(short[0] - short[1])
            * near
            * (self._settings.hands_together == 1),
            "the floor": np.abs(short[..., 2]) * down * (self._settings.hands_on_floor == 1),
        }
        missed = [what for what, by in misses.items() if np.mean(by > MISSED * self._arm) > 0.05]
        if not missed:
            return []
        return [
            f"The source's hands touch {' and '.join(missed)}, and the character's miss. Raise Max "
            "Turn under Hands, or give --hand-turn 90."
        ]

    def _to_goals(self, motion: Motion, clip: Clip, goals: list[float]) -> Array:
        """Moves of both wrists, (2, N, 3), to where the source's are for the size."""
        source, body, moves = self._source, motion.body, []
        for arm, weight in zip(body.arms, goals, strict=True):
            offset = source.limbs[arm.name].joints(clip)[2] - source.centre(clip, "arm")
            wanted = body.centre(motion.clip, "arm") + offset * self._wingspans
            moves.append(weight * (wanted - arm.joints(motion.clip)[2]))
        return np.array(moves)

    def _to_touch(
        self,
        motion: Motion,
        clip: Clip,
        palms: tuple[Array, Array],
        metrics: SourceMetrics,
        floor: Array,
        shares: list[float],
    ) -> Array:
        """Moves of both wrists that keep the source's touches."""
        settings, (theirs, ours) = self._settings, palms
        near = self._nearness(clip, theirs, metrics) * settings.hands_together * min(shares)
        moves = np.zeros_like(ours)
        if near.any():
            miss = near * self._apart(theirs, ours, metrics)
            moves += [miss / 2, -miss / 2]
            moves += near * self._drawn_in(motion, moves)
        # Fingers reach about as far beyond the palm as that is from the wrist.
        wrists = np.array([arm.joints(motion.clip)[2] for arm in motion.body.arms])
        dips = np.maximum(wrists[..., 2] - ours[..., 2], 0.0)
        lift = self._lift(theirs, ours + moves, dips, metrics, floor) * settings.hands_on_floor
        return moves + (lift * np.array(shares)[:, None])[..., None] * UP

    def _palms_of(self, motion: Motion, clip: Clip, metrics: SourceMetrics) -> tuple[Array, Array]:
        """The source's and the character's: (2, N, 3) each."""
        theirs, ours = [], []
        for arm in motion.body.arms:
            other = self._source.limbs[arm.name]
            bone = other.bones[-1]
            hand = quat.mul(clip.rotations[:, bone], quat.inverse(metrics.reference[:, bone]))
            theirs.append(palm(other, clip, hand, self._palms[0]))
            ours.append(
                palm(arm, motion.clip, motion.from_reference(arm.bones[-1]), self._palms[1])
            )
        return np.array(theirs), np.array(ours)

    def _apart(self, theirs: Array, ours: Array, metrics: SourceMetrics) -> Array:
        """What the line from one hand to the other lacks. It scales with arms, not shoulders."""
        return (theirs[0] - theirs[1]) * (self._arm / metrics.arm)[:, None] - (ours[0] - ours[1])

    def _lift(
        self, theirs: Array, ours: Array, dips: Array, metrics: SourceMetrics, floor: Array
    ) -> Array:
        height = (theirs[..., 2] - metrics.floor) / metrics.arm
        have = (ours[..., 2] - floor) / self._arm
        wanted = have + vec.smoothstep(-height, -OFF_FLOOR, -ON_FLOOR) * (height - have)
        return (np.maximum(wanted, np.maximum(dips / self._arm, HALF_THICKNESS)) - have) * self._arm

    def _nearness(self, clip: Clip, palms: Array, metrics: SourceMetrics) -> Array:
        """Hands that touch belong together, and so do two in front that may hold one thing.

        Hands that hang or swing at the sides are about an arm's length apart.
        """
        source, reach = self._source, self._settings.hand_range
        apart = vec.norm(palms[0] - palms[1]) / metrics.arm
        ahead = vec.cross(source.across(clip, "arm"), vec.unit(source.torso(clip)))
        front = vec.dot(palms - source.centre(clip, "arm"), ahead).min(axis=0)
        held = vec.smoothstep(front / metrics.arm, 0.1, 0.3)
        touching = vec.smoothstep(-apart, -2 * TOUCHING, -TOUCHING)
        within = vec.smoothstep(-apart, -reach - 0.2, -reach)
        return (within * np.maximum(held, touching))[:, None]

    def _drawn_in(self, motion: Motion, moves: Array) -> Array:
        """How far both hands must come back together for each arm to reach."""
        reaches = np.array([sum(arm.segments(motion.clip)) for arm in motion.body.arms])
        longest = np.maximum(vec.norm(reaches), self._arm * (1 - SOFT_REACH))
        back = np.zeros_like(moves[0])
        for _ in range(4):
            wanted = reaches + moves + back
            over = np.maximum(vec.norm(wanted) - longest, 0.0)[..., None] * vec.unit(wanted)
            back -= 0.7 * over.sum(axis=0)
        return back


def _reaching(motion: Motion, moves: Array) -> dict[int, Array]:
    rotations: dict[int, Array] = {}
    for arm, move in zip(motion.body.arms, moves, strict=True):
        if move.any():
            rotations |= motion.reaching(arm, sum(arm.segments(motion.clip)) + move, SOFT_REACH)
    return rotations


def _limited(motion: Motion, rotations: dict[int, Array], limit: float) -> dict[int, Array]:
    """The same share of every turn, so that the four segments stay within `limit` as a mean."""
    if not rotations:
        return rotations
    was, total = motion.clip.rotations, np.zeros(len(motion.clip))
    for arm in motion.body.arms:
        for bone, segment in zip(arm.bones, arm.segments(motion.clip), strict=False):
            if bone in rotations:
                spin = quat.mul(rotations[bone], quat.inverse(was[:, bone]))
                total += vec.angle(segment, quat.rotate(spin, segment))
    mean = np.maximum(total / 4, vec.TINY)
    share = vec.eased_below(mean, np.array(limit), np.array(EASED * limit)) / mean
    return {bone: quat.slerp(was[:, bone], turn, share) for bone, turn in rotations.items()}


def _turned(motion: Motion, rotations: dict[int, Array]) -> Motion:
    return replace(motion, clip=motion.clip.reposed(rotations)) if rotations else motion


def _spaced(motion: Motion, angle: float, shares: list[float]) -> Motion:
    chest, rotations = motion.from_reference(motion.body.chest), {}
    for arm, share in zip(motion.body.arms, shares, strict=True):
        down = -vec.dot(vec.unit(arm.segments(motion.clip)[0]), quat.rotate(chest, UP))
        axis = quat.rotate(chest, vec.cross(limb_axes(arm)[0], UP))
        spin = quat.from_axis_angle(axis, share * angle * vec.smoothstep(down, 0.0, 0.8))
        rotations[arm.upper] = quat.mul(spin, motion.clip.rotations[:, arm.upper])
    return _turned(motion, rotations)


def _wingspan(body: Body) -> float:
    left, right = (body.skeleton.heads[arm.upper] for arm in body.arms)
    return float(vec.norm(left - right)) + sum(arm.length(body.rest) for arm in body.arms)
