"""Run Clean Up on a clip: repair its frames, remove its jitter, and level its floor."""

from dataclasses import replace

import numpy as np

from ..analysis.contacts import footfall
from ..analysis.frame_ranges import frame_ranges
from ..anim.clip import LEAD_IN_CONTRAST, Clip, without_lead_in
from ..errors import listing
from ..math import quat, vec
from ..math.vec import UP, Array
from ..rig import stance
from ..rig.body.model import Body
from ..rig.reference import creature_reference, find_reference
from ..rig.sole import find_soles
from .drift import find_standing, floor_heights, floor_tilt
from .footprints import STILL_SPEED, find_stances, with_still_feet
from .glitches import Glitches, find_glitches, refilled, repaired
from .jitter import still_looping, without_jitter
from .noise import MIN_FRAMES, MOVING, Signals, jitter_of, main_bones, measure_noise
from .notice import capture_warnings
from .settings import CleanUpSettings
from .tilt import find_tilt, stands_upright

MOST_NAMED = 20  # ranges of repaired frames
LEFT_SPEED = 3.6  # times the root of a foot's jitter: how fast it seems to creep, once filtered
LEVEL = 0.04  # leg lengths; a floor that varies by less is level, to within the shape of a sole
WOBBLE_AT_FEET = 1.5  # leg lengths of jitter that a foot has for each radian of wobble


def clean_up(body: Body, clip: Clip, settings: CleanUpSettings) -> tuple[Clip, tuple[str, ...]]:
    """Mend a Z-up clip of the body's armature. One that needs nothing comes back as it is.

    Also returns sentences that say what was replaced, or with the step off, what it could mend.
    """
    take = _after_lead_in(body.playing(clip))
    if not settings.clean_up:
        return clip, capture_warnings(body, take)
    mended, notes = _mended(body, take, settings)
    if mended is take:
        return clip, notes
    rows = [take.skeleton.index(name) for name in clip.skeleton.names]
    whole = _with_frames(clip, mended.rotations[:, rows], mended.positions[:, rows])
    if clip.carrier and mended.carrier:
        carrier = _with_frames(clip.carrier, mended.carrier.rotations, mended.carrier.positions)
        whole = replace(whole, carrier=carrier)
    return whole, notes


def _after_lead_in(clip: Clip) -> Clip:
    """Cut off a calibration pose, but not good frames that come before a dropped one."""
    first = without_lead_in(clip)[1]
    steps = vec.norm(np.diff(clip.positions[: first + 1], axis=0)).mean(axis=1)
    if not first or steps[:-1].sum() > steps[-1] / LEAD_IN_CONTRAST:
        return clip
    return replace(clip.take(np.arange(first, len(clip))), start=clip.start + first)


def _with_frames(clip: Clip, rotations: Array, positions: Array) -> Clip:
    """Replace the last frames of a clip."""
    first, whole = len(clip) - len(rotations), (clip.rotations.copy("K"), clip.positions.copy("K"))
    whole[0][first:], whole[1][first:] = rotations, positions
    return replace(clip, rotations=whole[0], positions=whole[1])


def _mended(body: Body, clip: Clip, settings: CleanUpSettings) -> tuple[Clip, tuple[str, ...]]:
    size, main, notes = body.leg_length(), main_bones(body), []
    glitches = None
    if settings.repair_frames:
        glitches = find_glitches(Signals.of(clip, size), main)
        clip, notes = repaired(clip, glitches), _repair_notes(clip, glitches)
        if carrier := clip.carrier:
            own = replace(find_glitches(Signals.of(carrier, size), [0]), dropped=glitches.dropped)
            if (mended := repaired(carrier, own)) is not carrier:
                clip = replace(clip, carrier=mended)
    noise, jitter = measure_noise(Signals.of(clip, size), main), 0.0
    strength = settings.remove_jitter
    wobble = max(settings.remove_wobble, strength * noise.wobble)
    if len(clip) >= MIN_FRAMES and (
        wobble or (strength and (noise.rotation.any() or noise.position.any()))
    ):
        legs = body.skeleton.with_ancestors(leg.lower for leg in body.legs)
        if noise.rotation[legs].any() or noise.position[legs].any():
            ankles = np.stack([leg.joints(clip)[2] for leg in body.legs], axis=1)
            jitter = strength * float(jitter_of(ankles).mean()) / size
        jitter = float(np.hypot(jitter, WOBBLE_AT_FEET * wobble))
        calm = without_jitter(clip, body.hips, size, noise, strength, wobble)
        if glitches and notes:
            clip = refilled(clip, glitches, calm)
            calm = without_jitter(clip, body.hips, size, noise, strength, wobble)
        clip = still_looping(clip, calm) if stance.loop_of(body, clip) == len(clip) - 1 else calm
        if carrier := clip.carrier:
            shakes = measure_noise(Signals.of(carrier, size), [0])
            clip = replace(clip, carrier=without_jitter(carrier, 0, size, shakes, strength, wobble))
    if any(leg.name in body.lacks or leg in body.rigid_limbs for leg in body.legs):
        jitter = 0.0  # there is no knee with which to hold a foot still
    if jitter or settings.level_floor:
        clip = _on_its_feet(body, clip, jitter, settings.level_floor, notes)
    return clip, tuple(notes)


def _repair_notes(clip: Clip, glitches: Glitches) -> list[str]:
    notes = []
    if glitches.dropped.any():
        frames = frame_ranges(glitches.dropped, clip, MOST_NAMED, 0.0)
        notes.append(f"Clean Up replaced the dropped {frames} of the source.")
    if (spikes := glitches.spikes).any():
        bones = listing([clip.skeleton.names[b] for b in np.flatnonzero(spikes.any(axis=0))], 3)
        frames = frame_ranges(spikes.any(axis=1), clip, MOST_NAMED, 0.0)
        notes.append(f"Clean Up removed spikes in {bones} on {frames} of the source.")
    return notes


def _on_its_feet(body: Body, clip: Clip, jitter: float, level: bool, notes: list[str]) -> Clip:
    """Level the floor if asked, and plant feet that had this `jitter`, in leg lengths."""
    speed = float(np.hypot(STILL_SPEED, LEFT_SPEED * np.sqrt(jitter)))
    tilt = find_tilt(body, clip, speed) if level else quat.IDENTITY
    if (angle := quat.angle(tilt)) > 0:
        feet = np.array([stance.ball_path(leg, clip)[0] for leg in body.legs])
        pivot = feet[np.argmin(quat.rotate(tilt, feet)[:, 2])]
        clip = _carried(body, clip, tilt, pivot, pivot[None])
        notes.append(f"Clean Up turned the source upright by {np.degrees(angle):.0f} degrees.")
    pace = stance.pace_of(body, clip)
    found = find_reference(body, clip, pace) if body.arms else creature_reference(body, clip)
    soles, time_filter = find_soles(body, found.rotations), pace.time_filter
    falls = footfall(body, clip, soles, *pace, speed)
    stances = find_stances(falls, time_filter)
    standing = find_standing(body, falls, stances, time_filter)
    if level and not standing.mask.any():
        notes.append("Clean Up cannot level its floor, as it has no footstep to go by.")
    elif level:
        pivot = body.centre(clip)[0] * vec.FLAT + floor_heights(standing)[0] * UP
        if not stands_upright(body) and quat.angle(tilt := floor_tilt(body, clip, standing)) > 0:
            clip = _carried(body, clip, tilt, pivot, pivot[None])
            standing = find_standing(
                body, footfall(body, clip, soles, *pace, speed), stances, time_filter
            )
        # What is left of a tilt is a steady rise, however small.
        if np.ptp(heights := floor_heights(standing)) > LEVEL * falls.size or angle > 0:
            clip = _carried(body, clip, quat.IDENTITY, heights[:, None] * UP, heights[0] * UP)
    return with_still_feet(body, clip, found.rotations, soles, pace, stances) if jitter else clip


def _carried(body: Body, clip: Clip, rotation: Array, pivot: Array, to: Array) -> Clip:
    """Rotate the motion about `pivot`, and take that point `to` a new place: (3,) or (F, 3) each.

    A root that keeps one height is on a level floor already, and stays as it is.
    """

    def carry(part: Clip, riding: list[int]) -> Clip:
        moves = np.ptp(part.positions[..., 2], axis=0) > MOVING * body.leg_length()
        moves[riding] = True
        offsets = quat.rotate(rotation, part.positions[:, moves] - pivot[..., None, :])
        rotations, positions = part.rotations.copy("K"), part.positions.copy("K")
        rotations[:, moves] = quat.mul(rotation, rotations[:, moves])
        positions[:, moves] = to[..., None, :] + offsets
        return replace(part, rotations=rotations, positions=positions)

    whole = carry(clip, [body.mover, *clip.skeleton.below(body.mover)])
    return replace(whole, carrier=clip.carrier and carry(clip.carrier, []))
