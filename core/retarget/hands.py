"""Set goals on the palms, where the source's arm angles do not suit the character's proportions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..anim.clip import Clip
from ..ik.goal import Goal, Match
from ..ik.limbs import by_limb
from ..ik.motion import Motion
from ..ik.solver import ARM_SOFT_REACH, solve
from ..math import quat, vec
from ..math.vec import UP, Array
from ..rig.body.model import Body
from ..rig.palm import palm_length, palm_offset
from ..rig.reference import limb_axes
from ..settings import HandSettings
from .source import SourceMetrics

# In arm lengths. Each pair is a range over which a goal fades, so that no hand pops.
TOUCHING = (0.3, 0.6)  # between palms that touch
IN_FRONT = (0.1, 0.3)  # ahead of the shoulders, where two hands may be holding one thing
RANGE_FADE = 0.2  # beyond the Range setting
ON_FLOOR = (0.15, 0.5)  # the height of a palm that leans on the floor
HALF_THICKNESS = 0.03  # of a hand: a palm any lower is in the floor
MISSED = 0.12  # a touch that is further off is seen to miss
NEARLY_TOUCHING = 0.45  # between the source's palms, for such a miss to count

MISSED_SHARE = 0.05  # of the frames, before a miss is worth a warning
ADVICE_FRAMES = 60  # enough to tell that share
DRAW_IN_ROUNDS, DRAW_IN_RATE = 4, 0.7  # a full step would overshoot when both arms are short
LOWERED = (0.0, 0.8)  # the downward part of an upper arm over which Arm Spacing fades in


class HandGoals:
    """The hand settings, prepared for one source and one character.

    Palms and wrists are (N, 2, 3) in the world, left then right, for N poses.
    """

    def __init__(self, source: Body, target: Body, settings: HandSettings) -> None:
        self._source, self._settings = source, settings
        self._arm_length = float(np.mean([arm.length(target.rest) for arm in target.arms]))
        self._source_palm = palm_length(source)
        self._wingspan_ratio = _wingspan(target) / _wingspan(source)

    def added_to(
        self,
        motion: Motion,
        clip: Clip,
        metrics: SourceMetrics,
        floor: Array,
        chain_weights: Mapping[str, float],
        ik_weights: Mapping[str, float],
    ) -> Motion:
        """Return `motion`, which has the angles of the source's `clip`, with goals on its hands.

        `floor` is the character's, (1,) or (N,). The weights are those of the chains that run.
        """
        arms, settings = motion.body.arms, self._settings
        if not any(weights := [chain_weights.get(arm.name, 0.0) for arm in arms]):
            return motion
        if settings.arm_spacing:
            motion = _spaced(motion, settings.arm_spacing, weights)
        shoulders = motion.clip.positions[:, [arm.upper for arm in arms]]
        wrists = by_limb([arm.joints(motion.clip)[2] for arm in arms])
        to_palms = by_limb([motion.palm(arm) for arm in arms]) - wrists

        if any(ik := [ik_weights.get(arm.name, 0.0) for arm in arms]):
            scaled = self._scaled_wrists(motion, clip)
            shares = np.broadcast_to(ik, (len(clip), 2))
            motion = motion.with_goals(*_on_chest(motion, scaled + to_palms, shares, None))
            reach = wrists + shares[..., None] * (scaled - wrists) - shoulders
            longest = np.maximum(vec.norm(wrists - shoulders), self._arm_length)
            wrists = shoulders + vec.unit(reach) * np.minimum(vec.norm(reach), longest)[..., None]
        if not (settings.hand_turn and (settings.hands_together or settings.hands_on_floor)):
            return motion

        source_palms, palms = self._source_palms(clip, metrics), wrists + to_palms
        near = self._nearness(clip, source_palms, metrics) * settings.hands_together * min(weights)
        if near.any():
            wanted = palms + self._together(source_palms, palms, wrists - shoulders, near, metrics)
            shares = np.broadcast_to(near[:, None], (len(clip), 2))
            motion = motion.with_goals(*_on_chest(motion, wanted, shares, settings.hand_turn))
        heights = (source_palms[..., 2] - metrics.floor[:, None]) / metrics.arm[:, None]
        lowest = min(heights.min(), ((palms[..., 2] - floor[:, None]) / self._arm_length).min())
        if settings.hands_on_floor and lowest < ON_FLOOR[1]:
            goals = self._on_floor(motion, heights, to_palms, floor, weights)
            motion = motion.with_goals(*goals)
        return motion

    def advice(self, motion: Motion, clip: Clip, metrics: SourceMetrics) -> list[str]:
        """Return a warning if Max Turn keeps the hands from touching as the source's do."""
        if all(goal.max_turn is None for goal in motion.goals):
            return []
        frames = np.linspace(0, len(clip) - 1, min(len(clip), ADVICE_FRAMES)).round().astype(int)
        source = self._source_palms(clip.take(frames), metrics)
        near = vec.norm(source[:, 0] - source[:, 1]) < NEARLY_TOUCHING * metrics.arm
        down = source[..., 2] - metrics.floor < ON_FLOOR[0] * metrics.arm
        if max(near.mean(), down.mean()) <= MISSED_SHARE:
            return []
        one_each = frames[:, None], np.ones((len(frames), 1))
        goals = tuple(goal.mixed(*one_each) for goal in motion.goals)
        limited = replace(motion, clip=motion.clip.take(frames), goals=goals)
        free = replace(limited, goals=tuple(replace(goal, max_turn=None) for goal in goals))
        reached, wanted = (
            by_limb([solved.palm(arm) for arm in motion.body.arms])
            for solved in (solve(limited, 0.0), solve(free, 0.0))
        )
        short, misses = wanted - reached, {}
        if self._settings.hands_together == 1:
            misses["each other"] = vec.norm(short[:, 0] - short[:, 1]) * near
        if self._settings.hands_on_floor == 1:
            misses["the floor"] = np.abs(short[..., 2]) * down
        far = MISSED * self._arm_length
        if not (
            missed := [what for what, by in misses.items() if (by > far).mean() > MISSED_SHARE]
        ):
            return []
        return [
            f"The source's hands touch {' and '.join(missed)}, and the character's miss. Raise Max "
            "Turn under Hands, or give --hand-turn 90."
        ]

    def _scaled_wrists(self, motion: Motion, clip: Clip) -> Array:
        """Return the source's wrists, scaled to the character about the middle of its shoulders."""
        source, body = self._source, motion.body
        wrists = by_limb([source.limbs[arm.name].joints(clip)[2] for arm in body.arms])
        offsets = (wrists - source.centre(clip, "arm")[:, None]) * self._wingspan_ratio
        scaled: Array = body.centre(motion.clip, "arm")[:, None] + offsets
        return scaled

    def _source_palms(self, clip: Clip, metrics: SourceMetrics) -> Array:
        palms = []
        for arm in self._source.arms:
            hand = arm.bones[-1]
            offset = palm_offset(arm, metrics.reference[:, hand], self._source_palm)
            palms.append(arm.joints(clip)[2] + quat.rotate(clip.rotations[:, hand], offset))
        return by_limb(palms)

    def _nearness(self, clip: Clip, palms: Array, metrics: SourceMetrics) -> Array:
        """Return how far the source's hands belong together, (N,) from 0 to 1.

        They do if they touch, or if both are in front, where they may hold one thing. Hands that
        hang or swing at the sides are about an arm's length apart.
        """
        source, furthest = self._source, self._settings.hand_range
        apart = vec.norm(palms[:, 0] - palms[:, 1]) / metrics.arm
        within = 1 - vec.smoothstep(apart, furthest, furthest + RANGE_FADE)
        if not within.any():
            return within
        ahead = vec.cross(source.across(clip, "arm"), vec.unit(source.torso(clip)))
        front = vec.dot(palms - source.centre(clip, "arm")[:, None], ahead[:, None]).min(axis=1)
        holding = vec.smoothstep(front / metrics.arm, *IN_FRONT)
        near: Array = within * np.maximum(holding, 1 - vec.smoothstep(apart, *TOUCHING))
        return near

    def _together(
        self, source_palms: Array, palms: Array, reach: Array, near: Array, metrics: SourceMetrics
    ) -> Array:
        """Return the moves of both palms that put them as the source's are to each other.

        The line between them scales with the arms, not the shoulders. Both are then drawn in
        together until each arm, whose wrist is `reach` from its shoulder, is long enough.
        """
        scale = (self._arm_length / metrics.arm)[:, None]
        lack = (source_palms[:, 0] - source_palms[:, 1]) * scale - (palms[:, 0] - palms[:, 1])
        moves = by_limb([lack / 2, -lack / 2])
        longest = np.maximum(vec.norm(reach), self._arm_length * (1 - ARM_SOFT_REACH))
        wanted, back = reach + near[:, None, None] * moves, np.zeros_like(lack)[:, None]
        for _ in range(DRAW_IN_ROUNDS):
            if not (over := np.maximum(vec.norm(wanted + back) - longest, 0.0)).any():
                break
            excess = over[..., None] * vec.unit(wanted + back)
            back = back - DRAW_IN_RATE * excess.sum(axis=1, keepdims=True)
        moved: Array = moves + back
        return moved

    def _on_floor(
        self,
        motion: Motion,
        heights: Array,
        to_palms: Array,
        floor: Array,
        weights: Sequence[float],
    ) -> list[Goal]:
        """Return goals that keep low palms at the source's `heights`, and none in the floor.

        `heights`, (N, 2), are in arm lengths.
        """
        goals = []
        for index, arm in enumerate(motion.body.arms):
            weight = np.full(len(heights), weights[index] * self._settings.hands_on_floor)
            leaning = weight * (1 - vec.smoothstep(heights[:, index], *ON_FLOOR))
            # Fingers reach about as far beyond the palm as that is from the wrist.
            least = np.maximum(-to_palms[:, index, 2], HALF_THICKNESS * self._arm_length)
            for match, share, height in (
                (Match.HEIGHT, leaning, heights[:, index] * self._arm_length),
                (Match.ABOVE, weight, least),
            ):
                goal = Goal(
                    arm.bones[-1],
                    share,
                    np.outer(floor + height, UP),
                    offset=motion.palm_offset(arm),
                    match=match,
                    max_turn=self._settings.hand_turn,
                )
                goals.append(goal)
        return goals


def _on_chest(motion: Motion, palms: Array, weights: Array, max_turn: float | None) -> list[Goal]:
    """Return a goal for each palm that goes along with the chest, however steps move that."""
    return [
        Goal(
            arm.bones[-1],
            weights[:, index],
            palms[:, index],
            offset=motion.palm_offset(arm),
            max_turn=max_turn,
        ).attached_to(motion.body.chest, motion.clip)
        for index, arm in enumerate(motion.body.arms)
    ]


def _spaced(motion: Motion, angle: float, weights: Sequence[float]) -> Motion:
    """Swing lowered arms out from the body by `angle` radians, times each arm's weight."""
    chest, rotations = motion.from_reference(motion.body.chest), {}
    for arm, weight in zip(motion.body.arms, weights, strict=True):
        down = -vec.dot(vec.unit(arm.segments(motion.clip)[0]), quat.rotate(chest, UP))
        axis = quat.rotate(chest, vec.cross(limb_axes(arm)[0], UP))
        swing = quat.from_axis_angle(axis, weight * angle * vec.smoothstep(down, *LOWERED))
        rotations[arm.upper] = quat.mul(swing, motion.clip.rotations[:, arm.upper])
    return replace(motion, clip=motion.clip.reposed(rotations))


def _wingspan(body: Body) -> float:
    """Return the distance from wrist to wrist, with the arms spread."""
    left, right = (body.skeleton.heads[arm.upper] for arm in body.arms)
    return float(vec.norm(left - right)) + sum(arm.length(body.rest) for arm in body.arms)
