"""The report's figures for a solved motion, and a warning with frames for each that is bad."""

from dataclasses import dataclass, replace

import numpy as np

from ..analysis import quality
from ..analysis.frame_ranges import frame_ranges
from ..analysis.terrain import Ground
from ..anim.clip import Clip
from ..ik.foot_goals import feet_of
from ..ik.motion import Motion
from ..math.vec import Array
from ..rig.body.model import Body
from ..steps.body_contact.measure import SkinFigures


@dataclass(frozen=True)
class Figures:
    """As in the api's Report."""

    slide: float | None
    ground_error: float | None
    limb_error: float
    warnings: list[str]


def measure(
    motion: Motion,
    ground: Ground | None,
    model: tuple[Body, Clip],
    foot_ik: bool,
    cleared: Motion | None = None,
    pinned: Array | bool = False,
    sliding: Array | None = None,
) -> Figures:
    """Measure the feet on the `ground`, or else the floor, and the limbs against the `model`'s.

    Limbs that are as Body Contact has `cleared` them count in the figure, but give no warning.
    Nor do they on the frames, (F,), on which the body is `pinned` into another pose. Feet that are
    meant to be `sliding`, (F,), count for no slide.
    """
    body, clip = motion.body, motion.clip
    feet = list(zip(motion.soles, feet_of(motion), motion.foot_contacts, strict=True))
    ground_move = motion.ground_velocity / motion.time_filter.fps
    under, holds = ground or motion.floor, motion.time_filter.holds
    slide = gap = quality.Figure(None, np.zeros(len(clip), bool))
    if not body.is_legless:
        slide, gap = quality.measure_feet(body, clip, feet, ground_move, under, holds, sliding)
    moving = [limb for limb in body.limbs.values() if limb.upper not in motion.resting]
    moving = [limb for limb in moving if limb.name not in body.lacks]
    limbs = quality.limb_error(*model, body, clip, moving)
    limbs = replace(limbs, bad_frames=limbs.bad_frames & np.logical_not(pinned))
    if cleared is not None and limbs.bad_frames.any():
        since = quality.limb_error(cleared.body, cleared.clip, body, clip, moving)
        limbs = replace(limbs, bad_frames=limbs.bad_frames & since.bad_frames)

    warnings = []
    if slide.bad_frames.any():
        mend = _mend(motion, slide.bad_frames, foot_ik)
        warnings.append(f"A foot slides on {frame_ranges(slide.bad_frames, clip)}. {mend}")
    if gap.bad_frames.any():
        where, mend = frame_ranges(gap.bad_frames, clip), _mend(motion, gap.bad_frames, foot_ik)
        warnings.append(f"A foot is in the ground, or planted above it, on {where}. {mend}")
    if limbs.bad_frames.any():
        warnings.append(
            f"The limbs are over {quality.BAD_LIMB_ANGLE:g} degrees from the source's on "
            f"{frame_ranges(limbs.bad_frames, clip)}. Check the chains, the reference pose and "
            "the pins."
        )
    return Figures(slide.value, gap.value, limbs.value or 0.0, warnings)


def skin_warnings(skin: SkinFigures, clip: Clip) -> list[str]:
    """Name the frames that Body Contact could not mend."""
    faults = (
        (
            skin.body_depth,
            "A limb is still inside the body on {}. Move it on a layer, or check any pin there and "
            "Body Contact's Shape.",
        ),
        (
            skin.floor_depth,
            "The body is still in the floor on {}. Move it on a layer, check any pin there, or "
            "lower Body Contact's Smoothing.",
        ),
        (
            skin.missed_touch,
            "A hand cannot reach the part that it should touch on {}. Remove the touch, give it "
            "another part, or key the arm on a layer.",
        ),
    )
    return [
        text.format(frame_ranges(f.bad_frames, clip)) for f, text in faults if f.bad_frames.any()
    ]


def _mend(motion: Motion, bad_frames: Array, foot_ik: bool) -> str:
    """Say what to try for feet that are wrong on these frames, an (F,) mask."""
    if not foot_ik:
        return "Switch on Foot IK, at a level of detail that runs it."
    planted = np.any([contacts.planted for contacts in motion.foot_contacts], axis=0)
    if planted[bad_frames].mean() < 0.5:
        return "Add a contact there, or raise Max Speed under Contacts."
    return "Shorten a wrong contact, or raise Foot IK's Influence, Let Go At or Pelvis Drop."
