"""Line a body up with one shared T-pose: upright, facing -Y, palms down, soles flat.

The result is a turn for each bone, from its rest to that pose. Two bodies match when each is in it.
A rest pose that looks like a standing body is believed. Where it does not, or where the motion
shows better, the answer comes from the clip.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ..anim.clip import Clip
from ..math import quat, vec
from ..math.vec import FORWARD, LEFT, UP, Array
from . import stance
from .body.model import SIDES, Body, Limb
from .names import FINGERS
from .sole import foot_points, resting_tilt

# The 24 ways to set a box down.
_SQUARE = np.array(
    [quat.from_axes(LEFT, UP, a, b) for a, b in product(vec.AXES.values(), repeat=2) if a @ b == 0]
)
_OUT = {"L": LEFT, "R": -LEFT}
_MIRRORED = np.array([1.0, 1.0, -1.0, -1.0])  # times a rotation, swaps its left and right
_NEVER_FLAT = 1.5  # a foot's cost above the other's, as from an ankle 2% of a leg higher


@dataclass(frozen=True, eq=False)
class Reference:
    rotations: Array  # (B, 4)
    rest_pose: str  # what the rest pose looks like, for reports


def bearing(body: Body, pose: Clip) -> Array:
    """The turn that stands the first frame of `pose` upright, facing -Y."""
    if not body.arms:
        return quat.yaw(-body.heading(pose)[0])
    torso = body.torso(pose)[0]
    ankles = np.mean([leg.joints(pose)[2][0] for leg in body.legs], axis=0)
    legs = body.centre(pose)[0] - ankles
    up = torso + legs if vec.angle(torso, legs) < np.radians(30) else torso
    axis = vec.AXES[vec.nearest_axis(up)]
    if vec.angle(up, axis) < np.radians(10):
        up = axis
    return quat.from_axes(up, (body.across(pose) + body.across(pose, "arm"))[0], UP, LEFT)


def stands_at_rest(body: Body) -> bool:
    """Upright in the world, so that its soles show where the floor is."""
    upright = quat.rotate(bearing(body, body.rest), UP)[2] > 0.999
    return bool(upright) and describe_rest(body) not in ("nonsense", "mid-motion")


def describe_rest(body: Body) -> str:
    if not body.arms:
        return f"standing on {len(body.legs)} legs"
    rest, turn = body.rest, bearing(body, body.rest)
    upper = {
        name: quat.rotate(turn, limb.segments(rest)[0][0]) for name, limb in body.limbs.items()
    }
    hanging = all(vec.angle(upper[f"leg.{side}"], -UP) < np.radians(50) for side in SIDES)
    if not hanging or vec.angle(body.across(rest), body.across(rest, "arm"))[0] > np.radians(45):
        return "nonsense"
    for kind in ("leg", "arm"):
        left, right = (
            quat.rotate(turn, np.concatenate(body.limbs[f"{kind}.{side}"].segments(rest)))
            for side in SIDES
        )
        if vec.angle(left, right * [-1, 1, 1]).max() > np.radians(12):
            return "mid-motion"
    drop = np.degrees(vec.angle(upper["arm.L"], UP)) - 90
    pose = "T-pose" if drop < 20 else "A-pose" if drop < 70 else "arms down"
    return pose if quat.rotate(turn, UP)[2] > 0.999 else f"tipped {pose}"


def matching_pose(body: Body, pose: Clip) -> Reference:
    """Take the first frame of `pose` as it is, only stood upright."""
    return Reference(quat.mul(bearing(body, pose), pose.rotations[0]), describe_rest(body))


def find_reference(body: Body, clip: Clip | None = None) -> Reference:
    """`clip` is Z-up."""
    kind = describe_rest(body)
    turn = bearing(body, body.rest)
    poses = clip.sampled(400) if clip is not None and len(clip) > 1 else None
    believed = poses is None or kind not in ("nonsense", "mid-motion")
    found = {body.hips: turn} if believed or poses is None else _trunk_from_motion(body, poses)
    for limb in body.limbs.values():
        found |= _limb(body, limb, turn, poses, believed)
    for leg in body.legs:
        if leg.end is not None:
            found[leg.end] = _foot_at_rest(body, leg, turn if believed else found[leg.lower])
    if clip is not None and poses is not None and not (believed and body.skeleton.skin):
        found |= _feet_from_motion(body, clip, found, believed)
    for arm in body.arms:
        if arm.end is not None:
            found |= _hand(body, arm, found[arm.lower], believed)

    rotations = quat.identity(len(body.skeleton))
    for bone in body.skeleton.order:
        parent = body.skeleton.parents[bone]
        rotations[bone] = found.get(bone, rotations[parent] if parent >= 0 else found[body.hips])
    return Reference(rotations, kind)


def creature_reference(body: Body, clip: Clip) -> Reference:
    """Only what legs need: each one's hinge, and its foot flat as it stands."""
    turn = bearing(body, body.rest)
    rotations, poses = np.tile(turn, (len(body.skeleton), 1)), clip.sampled(400)
    for leg in body.legs:
        upper, lower = (segment[0] for segment in leg.segments(body.rest))
        hinge = _hinge_in_motion(leg, leg.upper, poses)
        if hinge is None:
            bent = vec.angle(upper, lower) > np.radians(5)
            hinge = vec.cross(upper, lower) if bent else quat.unrotate(turn, LEFT)
        rotations[leg.upper] = quat.from_axes(upper, hinge, *limb_axes(leg))
    return Reference(rotations, describe_rest(body))


def _prefer(candidate: Array, measured: Array, degrees: float) -> Array:
    """What the rig's author meant, if the measurement bears it out."""
    return candidate if quat.difference(candidate, measured) < np.radians(degrees) else measured


def _neutral(poses: Clip, bone: int, frames: Array, weights: Array) -> Array:
    """The turn that makes the bone line up with `frames` on average."""
    return quat.mean(quat.mul(quat.inverse(frames), poses.rotations[:, bone]), weights)


def _trunk_from_motion(body: Body, poses: Clip) -> dict[int, Array]:
    """The spine averages out straight while the hips are open, and the head level."""
    torso = vec.unit(body.torso(poses))
    thighs = np.mean([vec.unit(leg.segments(poses)[0]) for leg in body.legs], axis=0)
    straight, upright = (
        np.exp(2.0 * torso[:, 2] - 6.0 * vec.dot(torso, thighs)),
        np.exp(6.0 * torso[:, 2]),
    )
    shoulders = body.across(poses, "arm")
    hips, chest = (
        quat.from_axes(UP, LEFT, torso, left) for left in (body.across(poses), shoulders)
    )
    level = torso + 3.0 * vec.smoothstep(torso[:, 2:], 0.3, 0.7) * UP
    gaze = quat.from_axes(UP, LEFT, level, shoulders)

    back = [body.hips, *body.parts.get("spine", ())]
    top = [*body.parts.get("neck", ()), *body.parts.get("head", ())]
    found = {}
    for number, bone in enumerate(back):
        frames = quat.slerp(hips, chest, number / max(len(back) - 1, 1))
        found[bone] = _neutral(poses, bone, frames, straight)
    for number, bone in enumerate(top, 1):
        found[bone] = _neutral(poses, bone, quat.slerp(chest, gaze, number / len(top)), upright)
    found = _squared(body, found, len(back))

    chest = quat.mul(poses.rotations[:, body.chest], quat.inverse(found[body.chest]))
    for side in SIDES:
        arm = body.limbs[f"arm.{side}"].segments(poses)[0]
        lowered = np.exp(-3.0 * vec.dot(vec.unit(arm), torso))
        for bone in body.parts.get(f"clavicle.{side}", ()):
            found[bone] = _neutral(poses, bone, chest, lowered)
    return found


def _squared(body: Body, measured: dict[int, Array], sure: int) -> dict[int, Array]:
    """Averages hold the clip's own posture, such as a bowed head, so look for the true neutral.

    Many rigs have it where their bones, or the world's axes at rest, are square with the body.
    The first `sure` bones, whose left is well measured, show whether this rig does.
    """
    bones, rotations = list(measured), np.array(list(measured.values()))
    for axes in (quat.identity(len(bones)), body.skeleton.orientations[bones]):
        options = quat.mul(_SQUARE[:, None], quat.inverse(axes))
        square = options[quat.difference(options, rotations).argmin(axis=0), np.arange(len(bones))]
        askew = vec.angle(quat.unrotate(square, LEFT), quat.unrotate(rotations, LEFT))
        if askew[[0, sure - 1]].max() < np.radians(5) and askew[:sure].max() < np.radians(14):
            return {bone: _prefer(square[i], rotations[i], 30) for i, bone in enumerate(bones)}
    return measured


def limb_axes(limb: Limb) -> tuple[Array, Array]:
    """In the shared pose: the limb's direction, and the axis that it bends about."""
    if limb.kind == "leg":
        return -UP, LEFT
    return _OUT[limb.side], vec.cross(_OUT[limb.side], FORWARD)


def _limb(
    body: Body, limb: Limb, turn: Array, poses: Clip | None, believed: bool
) -> dict[int, Array]:
    along, hinge = limb_axes(limb)
    upper, lower = (segment[0] for segment in limb.segments(body.rest))
    at_rest = _aimed(turn, upper, along)
    bent = quat.from_axes(upper, vec.cross(upper, lower), along, hinge)
    if quat.difference(at_rest, bent) < np.radians(100):  # more, and the joint is overstretched
        at_rest = quat.slerp(at_rest, bent, vec.smoothstep(vec.angle(upper, lower), 0.25, 0.6))

    first = at_rest
    if (own := _hinge_in_motion(limb, limb.upper, poses)) is not None:
        first = _prefer(at_rest, quat.from_axes(upper, own, along, hinge), 10 * believed)
    elif poses is not None and not believed:
        first = _unrolled(body, limb, limb.upper, poses)
    # A forearm turns about its own length, so it shows no steady hinge.
    close = believed and quat.difference(first, at_rest) < np.radians(50)
    second = _aimed(at_rest if close else first, lower, along)
    if limb.kind == "leg" and (own := _hinge_in_motion(limb, limb.lower, poses)) is not None:
        second = _prefer(second, quat.from_axes(lower, own, along, hinge), 10 * believed)
    elif poses is not None and not believed and own is None:
        second = _unrolled(body, limb, limb.lower, poses)
    return {limb.upper: first, limb.lower: second}


def _unrolled(body: Body, limb: Limb, bone: int, poses: Clip) -> Array:
    """For a limb that stays too straight to show its hinge: on average it only swings."""
    segment, along = limb.bones.index(bone), limb_axes(limb)[0]
    trunk = quat.from_axes(UP, LEFT, body.torso(poses), body.across(poses, limb.kind))
    swing = quat.between(quat.rotate(trunk, along), limb.segments(poses)[segment])
    turn = _neutral(poses, bone, quat.mul(swing, trunk), np.ones(len(poses)))
    return _aimed(turn, limb.segments(body.rest)[segment][0], along)


def _aimed(turn: Array, direction: Array, goal: Array) -> Array:
    return quat.mul(quat.between(quat.rotate(turn, direction), goal), turn)


def _hinge_in_motion(limb: Limb, bone: int, poses: Clip | None) -> Array | None:
    """The axis that the limb bends about, as `bone` carries it at rest."""
    if poses is None:
        return None
    upper, lower = limb.segments(poses)
    bend = vec.angle(upper, lower)
    if bend.max() < np.radians(15):
        return None
    hinges = quat.unrotate(poses.rotations[:, bone], vec.unit(vec.cross(upper, lower)))
    return np.minimum(bend, 1.0) ** 3 @ hinges


def _foot_at_rest(body: Body, leg: Limb, turn: Array) -> Array:
    assert leg.end is not None
    skeleton = body.skeleton
    if leg.toe is not None:
        ahead = quat.rotate(turn, skeleton.heads[leg.toe] - skeleton.heads[leg.end]) * vec.FLAT
        if vec.norm(ahead) > 0.08 * body.leg_length():
            turn = quat.mul(quat.from_axes(UP, ahead, UP, FORWARD), turn)
    if not stands_at_rest(body) and len(points := foot_points(body, leg)[0]):
        turn = quat.mul(resting_tilt(quat.rotate(turn, points)), turn)
    return turn


def _feet_from_motion(
    body: Body, clip: Clip, at_rest: dict[int, Array], believed: bool
) -> dict[int, Array]:
    """A foot is flat when it is still with the ankle low."""
    size, time_filter = body.leg_length(), stance.time_filter_of(body, clip)
    ground_velocity = stance.find_ground_velocity(body, clip, time_filter)
    legs = {leg.end: leg for leg in body.legs if leg.end is not None}
    found: dict[int, Array] = {}
    least: dict[int, float] = {}
    for foot, leg in legs.items():
        ankle, ball = clip.positions[:, foot], stance.ball_path(leg, clip)
        moving = [stance.velocity(time_filter, p) - ground_velocity for p in (ankle, ball)]
        cost = np.maximum(*map(vec.norm, moving)) / size / 0.3 + ankle[:, 2] / size / 0.015
        # A foot on its side or heel, as when lying down, says nothing.
        shin_upright = -vec.unit(leg.segments(clip)[1])[:, 2] > 0.6
        if shin_upright.any():
            cost = np.where(shin_upright, cost, np.inf)
            least[foot] = np.sort(cost)[shin_upright.sum() // 20]
            weights = np.exp(-np.maximum(cost - least[foot], 0.0))
            found |= _flat_foot(body, leg, clip, weights, at_rest[foot], believed)

    if believed and least:  # so the rest is symmetric, and one foot can speak for the other
        best = min(least, key=least.__getitem__)
        for foot, leg in legs.items():
            if least.get(foot, np.inf) > least[best] + _NEVER_FLAT:
                change = quat.mul(found[best], quat.inverse(at_rest[best])) * _MIRRORED
                bones = (bone for bone in (foot, leg.toe) if bone is not None)
                found |= dict.fromkeys(bones, quat.mul(change, at_rest[foot]))
    return found


def _flat_foot(
    body: Body, leg: Limb, clip: Clip, weights: Array, at_rest: Array, believed: bool
) -> dict[int, Array]:
    """`weights` say how flat it is on each frame."""
    assert leg.end is not None
    rotations = clip.rotations[:, leg.end]
    up = weights @ quat.unrotate(rotations, UP)
    if leg.toe is not None:
        ahead = body.skeleton.heads[leg.toe] - body.skeleton.heads[leg.end]
    elif believed:
        ahead = quat.unrotate(at_rest, FORWARD)
    else:
        ahead = weights @ quat.unrotate(rotations, vec.cross(body.across(clip), UP))
    flat = _prefer(at_rest, quat.from_axes(up, ahead, UP, FORWARD), 2 * believed)
    found = {leg.end: flat}
    if leg.toe is not None:
        toe = _neutral(clip, leg.toe, quat.mul(rotations, quat.inverse(flat)), weights)
        found[leg.toe] = _prefer(flat, toe, 2 * believed)
    return found


def _hand(body: Body, arm: Limb, forearm: Array, believed: bool) -> dict[int, Array]:
    """The palm is set by the knuckles, or with none carries on from the forearm."""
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
        hand = _prefer(forearm, measured, 15 * believed)
    found = {arm.end: hand}
    for name, bones in fingers.items():
        goal = out + FORWARD - 0.5 * UP if name == "thumb" else out
        turn = hand
        for bone, direction in zip(bones, _directions(body, bones), strict=True):
            found[bone] = turn = _aimed(turn, direction, goal)
    return found


def _directions(body: Body, bones: tuple[int, ...]) -> list[Array]:
    """Which way each bone of a finger points; zero if nothing shows it."""
    skeleton, last = body.skeleton, bones[-1]
    found = list(np.diff(skeleton.heads[list(bones)], axis=0))
    tails = skeleton.tails - skeleton.heads
    if skeleton.children[last]:
        return [*found, skeleton.heads[skeleton.children[last][0]] - skeleton.heads[last]]
    tails_are_true = found and vec.angle(found[-1], tails[bones[-2]]) < 0.05
    return [*found, tails[last] if tails_are_true else np.zeros(3)]
