"""Line a body up with the reference pose: an upright T facing -Y, palms down and soles flat.

The result is a world rotation for each bone, from its rest to that pose. Two bodies match when each
is in it. A rest pose that looks like a standing body is trusted. Where it does not, or where the
motion shows better, the answer comes from the clip.
"""

from dataclasses import dataclass

import numpy as np

from ..anim.clip import Clip
from ..math import quat, vec
from ..math.vec import FORWARD, LEFT, UP, Array
from .body.model import SIDES, Body, Limb, per_body
from .names import FINGERS
from .neutral_pose import (
    feet_from_motion,
    hinge_from_motion,
    mean_neutral,
    prefer,
    trunk_from_motion,
)
from .sole import foot_points, resting_tilt
from .stance import Pace, pace_of

_OUT = {"L": LEFT, "R": -LEFT}
_ELBOW = {side: vec.cross(out, FORWARD) for side, out in _OUT.items()}

MAX_POSES = 400  # frames that are averaged, so that long clips cost no more

# Standing a body upright.
MAX_STANDING_BEND = np.radians(30)  # legs further from the torso's line do not show which way is up
UP_SNAP = np.radians(10)  # a lean this small is posture, and is kept
UPRIGHT_COSINE = 0.999  # tipped further than this, a body's soles do not show the floor

# Judging a rest pose.
MAX_THIGH_RAISE = np.radians(50)  # from straight down; beyond it the rest is only bone offsets
MAX_TORSO_TWIST = np.radians(45)  # between hips and shoulders, for the same reason
MAX_ASYMMETRY = np.radians(12)  # between left and right; beyond it the rest is a frame of motion
T_POSE_DROP = 20  # degrees of the upper arm below level
A_POSE_DROP = 70

# Limbs.
MIN_CREATURE_BEND = np.radians(5)  # a straighter leg's hinge is noise
REST_BEND_RANGE = (0.25, 0.6)  # radians over which a bend at rest comes to show the hinge
HYPEREXTENDED_ROLL = np.radians(100)  # a bend that implies more roll than this goes backward
HINGE_AT_REST = np.radians(10)  # a measured hinge this near a trusted rest pose's bears it out
MAX_SEPARATE_ROLL = np.radians(50)  # if the upper bone rolls further, the lower must roll with it

# Feet and hands.
MIN_TOE_REACH = 0.08  # leg lengths; a toe joint nearer the ankle does not show the foot's heading
PALM_AT_REST = np.radians(15)  # knuckles this near the forearm's line mean a straight wrist
THUMB_DROP = 0.5  # down, for each unit outward and forward, in the reference pose
TRUE_TAIL_ANGLE = 0.05  # radians; a tail further from the next joint was made up by an importer


@dataclass(frozen=True, eq=False)
class Reference:
    """How to put one body in the reference pose."""

    rotations: Array  # (bones, 4) in world space, from rest to the reference pose
    rest_pose: str  # what the rest pose looks like, for reports


def bearing(body: Body, pose: Clip) -> Array:
    """Return the world rotation, (4,), that stands the first frame of `pose` upright, facing -Y."""
    if not body.arms or body.stoops:
        return quat.yaw(-body.heading(pose)[0])
    torso = body.torso(pose)[0]
    ankles = np.mean([leg.joints(pose)[2][0] for leg in body.legs], axis=0)
    legs = body.centre(pose)[0] - ankles
    up = torso + legs if vec.angle(torso, legs) < MAX_STANDING_BEND else torso
    axis = vec.AXES[vec.nearest_axis(up)]
    if vec.angle(up, axis) < UP_SNAP:
        up = axis
    return quat.from_axes(up, (body.across(pose) + body.across(pose, "arm"))[0], UP, LEFT)


@per_body
def rest_bearing(body: Body) -> Array:
    """Return the `bearing` of the rest pose."""
    return bearing(body, body.rest)


def stands_at_rest(body: Body) -> bool:
    """Say whether the rest pose stands upright in the world, so that its soles show the floor."""
    upright = quat.rotate(rest_bearing(body), UP)[2] > UPRIGHT_COSINE
    return bool(upright) and describe_rest(body) not in ("nonsense", "mid-motion")


@per_body
def describe_rest(body: Body) -> str:
    """Name the rest pose, as "T-pose", "A-pose", "arms down" or the like.

    "nonsense" and "mid-motion" are the two that cannot be trusted as a neutral pose.
    """
    if not body.arms:
        return f"standing on {len(body.limbs.keys() - body.lacks)} legs"
    rest, rotation = body.rest, rest_bearing(body)
    upper = {
        name: quat.rotate(rotation, limb.segments(rest)[0][0]) for name, limb in body.limbs.items()
    }
    hanging = all(vec.angle(upper[f"leg.{side}"], -UP) < MAX_THIGH_RAISE for side in SIDES)
    hanging = hanging or (body.stoops or body.crouches)
    if not hanging or vec.angle(body.across(rest), body.across(rest, "arm"))[0] > MAX_TORSO_TWIST:
        return "nonsense"
    for kind in ("leg", "arm"):
        if any(body.limbs[f"{kind}.{s}"].lower in body.skeleton.stand_ins for s in SIDES):
            continue
        left, right = (
            quat.rotate(rotation, np.concatenate(body.limbs[f"{kind}.{side}"].segments(rest)))
            for side in SIDES
        )
        if vec.angle(left, right * [-1, 1, 1]).max() > MAX_ASYMMETRY:
            return "mid-motion"
    drop = np.degrees(vec.angle(upper["arm.L"], UP)) - 90
    pose = "T-pose" if drop < T_POSE_DROP else "A-pose" if drop < A_POSE_DROP else "arms down"
    if body.stoops or body.crouches:
        return f"{'stooped' if body.stoops else 'crouched'} {pose}"
    return pose if quat.rotate(rotation, UP)[2] > UPRIGHT_COSINE else f"tipped {pose}"


def matching_pose(body: Body, pose: Clip) -> Reference:
    """Use the first frame of `pose` as the reference pose, changed only by standing it upright."""
    return Reference(quat.mul(bearing(body, pose), pose.rotations[0]), describe_rest(body))


def find_reference(
    body: Body, clip: Clip | None = None, pace: Pace | None = None, flat_feet: bool = False
) -> Reference:
    """Find the rotations that put a humanoid in the reference pose.

    `clip` is Z-up. Its `pace` is measured if it is needed and not given. With `flat_feet`, a
    skeleton with no mesh is known to rest on its soles, as one with a mesh does.
    """
    kind = describe_rest(body)
    rotation = rest_bearing(body)
    poses = clip.sampled(MAX_POSES) if clip is not None and len(clip) > 1 else None
    trust_rest = poses is None or kind not in ("nonsense", "mid-motion")
    found = {body.hips: rotation} if trust_rest or poses is None else trunk_from_motion(body, poses)
    for limb in body.limbs.values():
        found |= _limb_neutrals(body, limb, rotation, poses, trust_rest)
    for leg in body.legs:
        if leg.end is not None:
            found[leg.end] = _foot_at_rest(body, leg, rotation if trust_rest else found[leg.lower])
    if (
        clip is not None
        and poses is not None
        and not (trust_rest and (body.skeleton.skin or flat_feet))
    ):
        found |= feet_from_motion(body, clip, pace or pace_of(body, clip), found, trust_rest)
    for arm in body.arms:
        if arm.end is not None:
            found |= _hand_neutrals(body, arm, found[arm.lower], trust_rest)

    rotations = quat.identity(len(body.skeleton))
    for bone in body.skeleton.order:
        parent = body.skeleton.parents[bone]
        rotations[bone] = found.get(bone, rotations[parent] if parent >= 0 else found[body.hips])
    return Reference(rotations, kind)


def creature_reference(body: Body, clip: Clip) -> Reference:
    """Find a reference for a body with only legs: the hinge of each, with its foot as at rest."""
    rotation = rest_bearing(body)
    rotations, poses = np.tile(rotation, (len(body.skeleton), 1)), clip.sampled(MAX_POSES)
    for leg in body.legs:
        upper, lower = (segment[0] for segment in leg.segments(body.rest))
        hinge = hinge_from_motion(leg, leg.upper, poses)
        if hinge is None:
            bent = vec.angle(upper, lower) > MIN_CREATURE_BEND
            hinge = vec.cross(upper, lower) if bent else quat.unrotate(rotation, LEFT)
        rotations[leg.upper] = quat.from_axes(upper, hinge, *limb_axes(leg))
    return Reference(rotations, describe_rest(body))


def limb_axes(limb: Limb) -> tuple[Array, Array]:
    """Return a limb's direction and the axis that it bends about, in the reference pose."""
    if limb.kind == "leg":
        return -UP, LEFT
    return _OUT[limb.side], _ELBOW[limb.side]


def _limb_neutrals(
    body: Body, limb: Limb, rotation: Array, poses: Clip | None, trust_rest: bool
) -> dict[int, Array]:
    """Find the rotations to the reference pose of a limb's upper and lower bone.

    `rotation` is the one that stands the whole body upright.
    """
    along, hinge = limb_axes(limb)
    upper, lower = (segment[0] for segment in limb.segments(body.rest))
    at_rest = _aimed(rotation, upper, along)
    bent = quat.from_axes(upper, vec.cross(upper, lower), along, hinge)
    if limb.kind == "leg" and body.crouches:  # a bird's may bend backward, and shows its hinge
        at_rest = bent
    elif quat.difference(at_rest, bent) < HYPEREXTENDED_ROLL:
        weight = vec.smoothstep(vec.angle(upper, lower), *REST_BEND_RANGE)
        at_rest = quat.slerp(at_rest, bent, weight)

    tolerance = HINGE_AT_REST if trust_rest else 0.0
    upper_neutral = at_rest
    if (measured_hinge := hinge_from_motion(limb, limb.upper, poses)) is not None:
        upper_neutral = prefer(
            at_rest, quat.from_axes(upper, measured_hinge, along, hinge), tolerance
        )
    elif poses is not None and not trust_rest:
        upper_neutral = _neutral_without_hinge(body, limb, limb.upper, poses)
    # A forearm twists about its own length, so it shows no steady hinge.
    close = trust_rest and quat.difference(upper_neutral, at_rest) < MAX_SEPARATE_ROLL
    lower_neutral = _aimed(at_rest if close else upper_neutral, lower, along)
    if (
        limb.kind == "leg"
        and (measured_hinge := hinge_from_motion(limb, limb.lower, poses)) is not None
    ):
        lower_neutral = prefer(
            lower_neutral, quat.from_axes(lower, measured_hinge, along, hinge), tolerance
        )
    elif poses is not None and not trust_rest and measured_hinge is None:
        lower_neutral = _neutral_without_hinge(body, limb, limb.lower, poses)
    return {limb.upper: upper_neutral, limb.lower: lower_neutral}


def _neutral_without_hinge(body: Body, limb: Limb, bone: int, poses: Clip) -> Array:
    """Find a neutral for a limb that stays straight, taking it to have no twist on average."""
    segment, along = limb.bones.index(bone), limb_axes(limb)[0]
    trunk = quat.from_axes(UP, LEFT, body.torso(poses), body.across(poses, limb.kind))
    swing = quat.between(quat.rotate(trunk, along), limb.segments(poses)[segment])
    rotation = mean_neutral(poses, bone, quat.mul(swing, trunk), np.ones(len(poses)))
    return _aimed(rotation, limb.segments(body.rest)[segment][0], along)


def _aimed(rotation: Array, direction: Array, goal: Array) -> Array:
    """Add to `rotation` the least swing that makes it take `direction` to `goal`."""
    return quat.mul(quat.between(quat.rotate(rotation, direction), goal), rotation)


def _foot_at_rest(body: Body, leg: Limb, rotation: Array) -> Array:
    """Correct `rotation` so that it points the foot forward and sets it flat on its sole."""
    assert leg.end is not None
    skeleton = body.skeleton
    if leg.toe is not None:
        ahead = quat.rotate(rotation, skeleton.heads[leg.toe] - skeleton.heads[leg.end]) * vec.FLAT
        if vec.norm(ahead) > MIN_TOE_REACH * body.leg_length():
            rotation = quat.mul(quat.from_axes(UP, ahead, UP, FORWARD), rotation)
    if not stands_at_rest(body) and len(points := foot_points(body, leg)[0]):
        rotation = quat.mul(resting_tilt(quat.rotate(rotation, points)), rotation)
    return rotation


def _hand_neutrals(body: Body, arm: Limb, forearm: Array, trust_rest: bool) -> dict[int, Array]:
    """Find the rotations to the reference pose of a hand and its fingers.

    The knuckles set the palm. A hand with no fingers carries on from the forearm.
    """
    assert arm.end is not None
    heads, out = body.skeleton.heads, _OUT[arm.side]
    fingers = {name: bones for name in FINGERS if (bones := body.parts.get(f"{name}.{arm.side}"))}
    knuckles = heads[[bones[0] for name, bones in fingers.items() if name != "thumb"]]
    hand = forearm
    if len(knuckles):
        along = knuckles.mean(axis=0) - heads[arm.end]
        measured = _aimed(forearm, along, out)
        if len(knuckles) > 1:
            measured = quat.from_axes(along, knuckles[0] - knuckles[-1], out, FORWARD)
        hand = prefer(forearm, measured, PALM_AT_REST if trust_rest else 0.0)
    found = {arm.end: hand}
    for name, bones in fingers.items():
        goal = out + FORWARD - THUMB_DROP * UP if name == "thumb" else out
        rotation = hand
        for bone, direction in zip(bones, _finger_directions(body, bones), strict=True):
            found[bone] = rotation = _aimed(rotation, direction, goal)
    return found


def _finger_directions(body: Body, bones: tuple[int, ...]) -> list[Array]:
    """Return the direction of each bone of a finger at rest; zero if nothing shows it."""
    skeleton, last = body.skeleton, bones[-1]
    found = list(np.diff(skeleton.heads[list(bones)], axis=0))
    tails = skeleton.tails - skeleton.heads
    if skeleton.children[last]:
        return [*found, skeleton.heads[skeleton.children[last][0]] - skeleton.heads[last]]
    tails_are_true = found and vec.angle(found[-1], tails[bones[-2]]) < TRUE_TAIL_ANGLE
    return [*found, tails[last] if tails_are_true else np.zeros(3)]
