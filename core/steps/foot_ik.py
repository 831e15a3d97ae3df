"""Foot IK: keep each planted foot still and on a level floor, rolling over its heel and ball."""

import numpy as np

from ..analysis.contacts import FootContacts, adrift
from ..anim.foot_pose import FootPose
from ..ik.foot_goals import CONTACT_EASE, feet_of, with_foot
from ..ik.foot_roll import bend_toes_on_floor, damp_foot_pitch
from ..ik.goal import Goal
from ..ik.motion import Motion
from ..math import quat, vec
from ..math.time_filter import TimeFilter, run_means
from ..math.vec import FLAT, UP, Array
from ..rig import stance
from ..rig.sole import Sole, stance_size
from ..settings import FootSettings
from .context import StepContext

# Seconds in which a foot forgets its correction. Without that, slip would add up along a walk.
SWING_MEMORY = 0.3
STANCE_MEMORY = 60.0
PLANTED_PULL = 1e4  # how much more a planted foot's height counts than a swinging one's
END_PULL = 1e10  # keeps a foot where other clips have it, however firmly it is planted
CLEARANCE = 0.02  # leg lengths under a swinging foot, so that a long one does not scuff
ADRIFT_EASE = 0.06  # seconds over which the floor lets go of feet that are to hang through it
LEAST_STEP = 0.05  # leg lengths; a lower foot is raised only as a sequence has lifted its clip
MOST_STEP_CHANGE = 0.25  # leg lengths by which a raised foot is moved to the source's height
HIPS_DOWN = (0.7, 1.0)  # leg lengths up, over which a body with level legs is leaping, not lying


def lock_feet(motion: Motion, context: StepContext) -> Motion:
    """Set each foot's goal so that it neither slides nor sinks, as if the floor were level."""
    settings = context.settings(FootSettings)
    influence = context.values(settings, "foot_lock", len(motion.clip))
    if (loose := adrift(motion.foot_contacts, motion.time_filter)).any():
        influence = influence * (1 - motion.time_filter.eased(loose, ADRIFT_EASE))
    pelvis_drop = settings.pelvis_drop * motion.body.leg_length()
    feet = {}
    for index, foot in enumerate(feet_of(motion)):
        if (weight := influence * motion.foot_ik_weights[index]).any():
            sole, contacts = motion.soles[index], motion.foot_contacts[index]
            feet[index] = foot.blended(_locked(motion, sole, contacts, foot, settings), weight)
    motion = _with_legs_laid(motion, feet)
    for index, foot in feet.items():
        motion = with_foot(motion, index, foot, pelvis_drop)
    return motion


def _with_legs_laid(motion: Motion, feet: dict[int, FootPose]) -> Motion:
    """Send the legs of a body that lies or sits on the floor to these `feet`, given by leg.

    The solver meets these goals before it places the pelvis, which would otherwise rise with feet
    that are lifted out of the floor, and leave the body hovering.
    """
    body, clip = motion.body, motion.clip
    if not (body.arms and feet):
        return motion
    height = (body.centre(clip)[:, 2] - motion.floor) / body.leg_length()
    reaches = (clip.positions[:, body.legs[index].upper] - f.ankle for index, f in feet.items())
    lying = stance.laid_out(np.array([vec.unit(reach)[:, 2] for reach in reaches]))
    lying *= 1 - vec.smoothstep(height, *HIPS_DOWN)
    if not lying.any():
        return motion
    legs = (Goal(body.legs[index].bones[-1], lying, foot.ankle) for index, foot in feet.items())
    return motion.with_goals(*legs)


def _locked(
    motion: Motion, sole: Sole, contacts: FootContacts, posed: FootPose, settings: FootSettings
) -> FootPose:
    time_filter, size = motion.time_filter, motion.body.leg_length()
    down = contacts.frames(time_filter)
    shin, lowest = sole.leg.segments(motion.clip)[1], contacts.heights.min(axis=0)
    damping = damp_foot_pitch(sole, size, contacts.length, posed.foot, shin, lowest)
    foot, toe, ankle = quat.mul(damping, posed.foot), quat.mul(damping, posed.toe), posed.ankle

    heights = sole.heights(ankle, foot)
    raised = contacts.raised | time_filter.previous(contacts.raised)
    step = np.maximum(time_filter.unbroken(run_means, raised, heights), motion.floor)
    # Wide hips and long feet put a foot at another height than the source's, so go by that.
    own = time_filter.unbroken(run_means, raised, lowest)
    most = min(stance_size(motion.body, motion.soles) / size - 1, 1.0) * MOST_STEP_CHANGE * size
    step += (own > LEAST_STEP) * np.clip(motion.floor + own * size - step, -most, most)
    level = np.where(raised, step, motion.floor)
    # A swinging foot clears the floor by some of what the source's did, however long it is.
    headroom = vec.soft_limit(np.maximum(contacts.heights.min(axis=0), 0.0), CLEARANCE) * size
    if sole.leg.toe is not None:
        clearance = heights + _settle(time_filter, heights - level, down, headroom) - level
        under_ball = ankle[:, 2] + quat.rotate(foot, sole.ball)[:, 2] - sole.ball[2] - sole.depth
        toe = bend_toes_on_floor(sole, foot, toe, clearance + under_ball - heights)
        heights = sole.heights(ankle, foot, toe)
    rise = _settle(time_filter, heights - level, down, headroom)
    pose = FootPose(ankle, foot, toe)
    hold = cancel_slip(motion, contacts, slip_of(motion, sole, contacts, pose), settings)
    return pose.moved(hold + rise[:, None] * UP)


def slip_of(motion: Motion, sole: Sole, contacts: FootContacts, pose: FootPose) -> Array:
    """Return how far the point that bears the weight moves over the ground in each frame: (F, 3).

    That point is the ball while it is planted or is lower than the heel, and otherwise the heel.
    """
    time_filter = motion.time_filter
    # A runner's heel may count as planted while this foot, which has another shape, is on its toes.
    dip = quat.rotate(pose.foot, (sole.ball - sole.heel) * FLAT)[:, 2]
    on_ball = contacts.ball | (contacts.heel & (dip + time_filter.following(dip) < 0))
    pivot = np.where(on_ball[:, None], sole.ball, sole.heel)
    if not contacts.jointed or sole.leg.toe is None:  # only the ankle is known to be still
        pivot = np.where((contacts.ball & contacts.heel)[:, None], 0.0, pivot)
    roll = quat.rotate(time_filter.following(pose.foot), pivot) - quat.rotate(pose.foot, pivot)
    ground = motion.ground_velocity / time_filter.fps
    slip: Array = (time_filter.diff(pose.ankle) + roll - ground) * FLAT
    return slip


def cancel_slip(
    motion: Motion, contacts: FootContacts, slip: Array, settings: FootSettings
) -> Array:
    """Return the offset, (F, 3), that cancels a foot's `slip` while planted and fades in the swing.

    It is one least-squares curve over the whole clip, eased below the Let Go At distance. It is
    zero at the ends of a clip that shares them with others.
    """
    time_filter, most = (
        motion.time_filter,
        settings.release * stance_size(motion.body, motion.soles),
    )
    change = time_filter.extend(-slip, contacts.planted, CONTACT_EASE)
    free = 1.0 - time_filter.eased(contacts.planted, CONTACT_EASE)
    stiffness = 1.0 / (STANCE_MEMORY**-2 + free**2 * SWING_MEMORY**-2)
    home = np.ones(len(change))
    if motion.shares_ends:
        home[[0, -1] if time_filter.period is None else 0] = END_PULL
    pull = time_filter.least_squares(change, stiffness, np.zeros_like(change), home)
    offset: Array = vec.unit(pull) * vec.soft_limit(vec.norm(pull), most)[:, None]
    return offset


def _settle(time_filter: TimeFilter, gap: Array, down: Array, headroom: Array) -> Array:
    """Return the rise, (F,), that closes a planted foot's `gap` and keeps a free foot clear."""
    wanted, pull = np.where(down, -gap, 0.0)[:, None], np.where(down, PLANTED_PULL, 1.0)
    stiffness = np.full(len(gap), SWING_MEMORY**2)
    rise = time_filter.least_squares(np.zeros_like(wanted), stiffness, wanted, pull)[:, 0]
    free = 1.0 - time_filter.eased(down, CONTACT_EASE)
    lacking = np.maximum(free * headroom - gap - rise, 0.0) * free
    rise += free * time_filter.envelope(lacking, CONTACT_EASE)
    settled: Array = np.maximum(rise, -gap)
    return settled
