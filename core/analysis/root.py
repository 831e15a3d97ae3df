"""Find the root that a Z-up clip was animated with, and the place about which it was made."""

from dataclasses import dataclass, replace

import numpy as np

from ..anim.clip import Clip
from ..anim.cycle import LAP
from ..anim.root_path import RootPath
from ..math import quat, vec
from ..math.time_filter import TimeFilter
from ..math.vec import FLAT, LEFT, UP, Array
from ..rig import names
from ..rig.body.model import Body
from ..rig.reference import describe_rest, rest_bearing, stands_at_rest
from ..rig.stance import Pace, velocity

OBJECT = -1  # in place of a bone

# Lengths are in leg lengths.
UNDER_BODY = 0.7  # of the way down from hips to ankles; anything higher stands in for the hips
ON_FLOOR = 0.25  # a root that moves this near to the feet's level is no pelvis
STILL = 0.005  # and about as many radians: less is the rounding of keys
BOUNCE = 0.15  # what bobs by less, with the hips fixed to it, has their bounce and not a jump
LAID_OVER = np.radians(45)  # a root that starts so tilted only converts between two up axes
MIN_LEVEL = 0.5  # of a unit vector; the left of a rest pose that lies on its side shows no facing

# Whether the body stays with its root.
REACH = 2.0  # a fall or a seat takes the hips less far from a root that is still
STEPS_AWAY = 0.6  # hips and feet that all end this far from where they stood have walked there
STANDING = 0.75  # of the hips' height over the ankles at rest; lower is a seat or the floor
END = 0.15  # seconds at each end in which to look for that, as a runner's legs may both be up

# Whether a clip starts where its rig does.
AT_HOME = 0.25  # a start that is further off was cut from a longer take
FACES_AWAY = np.radians(100)  # a fighter's or an archer's stance is turned less
FACES_ALONG = np.radians(30)  # a walk that is turned further was not made along its rig's axis
LONGEST_DODGE = 1.0  # seconds; a shorter dash from one stance to another is no gait
UNDER_WAY = 0.3  # leg lengths a second; hips that are never slower are those of a walk or a run


@dataclass(frozen=True, eq=False)
class Home:
    """The place about which a clip was made."""

    point: Array  # (3,)
    left: Array  # (3,) level


@dataclass(frozen=True, eq=False)
class Rooting:
    """What a clip shows of its root."""

    path: RootPath | None  # None if the rig has no root
    home: Home  # of its rig or its root
    shared: bool  # it is a game's clip, made about that home as the rig's others are
    shares_ends: bool = False  # and its first and last pose may be theirs too, as no gait's are


def find_root(body: Body, clip: Clip, pace: Pace, upright: Array = quat.IDENTITY) -> Rooting:
    """Find a clip's root: the lowest bone above the hips, or the object, that is under the feet.

    `upright`, (4,), is the rotation that has made the clip Z-up.
    """
    skeleton, size = body.skeleton, body.leg_length()
    line = [*skeleton.above(body.mover), *([OBJECT] if clip.carrier else [])]
    bone = next((each for each in line if _is_root(body, clip, each)), None)
    path, point = _path_of(body, clip, bone, upright)
    stays = _stays_with(body, clip, path, pace.time_filter)
    starts_home = vec.norm((path.position[0] - point) * FLAT) < AT_HOME * size
    turned = np.abs(vec.wrap(body.heading(clip) - _angle_of(path.left)))

    if stays:
        shared = starts_home and not (_standing(body, clip).all() and turned.min() > FACES_AWAY)
    else:
        beside = vec.norm(_from_root(body, clip, path)[0, 0])
        shared = starts_home and beside < AT_HOME * size and turned[0] < FACES_ALONG
    game_rig = _is_game_rig(body, clip, bone)
    ends = stays and not _is_gait(body, clip, pace)
    if bone is None:
        shared = bool(shared and game_rig)
        return Rooting(None, Home(point, path.left), shared, shared and ends)

    moves = _moves(path.rotation, path.position, size)
    path = replace(path, authored=stays and (moves or game_rig), bone=None if bone < 0 else bone)
    if path.authored and moves and not shared:
        # It starts elsewhere. A root that only slides does not show the way that the body faces.
        yaw = float(quat.twist_angle(path.rotation[0], UP))
        along = abs(vec.wrap(body.heading(clip)[0] - _angle_of(path.left) - yaw)) < 2 * FACES_ALONG
        home = Home(path.position[0], quat.rotate(quat.yaw(yaw), path.left))
        return Rooting(replace(path, ahead=yaw, aligned=bool(along)), home, bool(along))
    shared = bool(shared and (game_rig or path.authored))
    path = replace(path, aligned=shared and path.authored)
    return Rooting(path, Home(point, path.left), shared, shared and ends)


def rig_left(body: Body) -> Array:
    """Return the left, (3,), of a rig at rest, with no regard to a stance that it rests in."""
    left = quat.unrotate(rest_bearing(body), LEFT)
    axis = vec.AXES[vec.nearest_axis(left)]
    posed = not stands_at_rest(body) and vec.angle(left, axis) < FACES_ALONG
    return axis if posed else left


def _is_root(body: Body, clip: Clip, bone: int) -> bool:
    """Tell whether a bone or the object is under the body, and does not stand in for the hips."""
    skeleton, size = body.skeleton, body.leg_length()
    rotation, position = _poses_of(clip, bone)
    centre, up = body.centre(clip), quat.unrotate(rest_bearing(body), UP)
    if _moves(rotation, position, size):
        turns = quat.mul(quat.inverse(rotation), clip.rotations[:, body.hips])
        fixed = not _moves(turns, quat.unrotate(rotation, centre - position), size)
        named = bone != OBJECT and _is_named_root(skeleton.names[bone])
        if fixed and not named and STILL < np.ptp(position[:, 2]) / size < BOUNCE:
            return False
        low = abs(np.median(position[:, 2] - _lowest_ankle(body, clip))) < ON_FLOOR * size
        if low and np.median(centre[:, 2] - position[:, 2]) > UNDER_BODY * size:
            return True  # whatever the rest pose, which in a BVH may be only offsets
    head = skeleton.origin if bone == OBJECT else skeleton.heads[bone]
    return bool((body.centre(body.rest)[0] - head) @ up > UNDER_BODY * _hip_height(body))


def _is_game_rig(body: Body, clip: Clip, root: int | None) -> bool:
    """Tell a character's rig, whose clips are made about its origin, from a capture's skeleton."""
    skeleton = body.skeleton
    if (clip.carrier and root is None) or (body.arms and describe_rest(body) == "nonsense"):
        return False
    if skeleton.skin is not None or "mixamorig" in skeleton.names[body.hips]:
        return True
    line = [] if root is None else skeleton.with_ancestors([root])
    return any(_is_named_root(skeleton.names[bone]) for bone in line)


def _is_named_root(name: str) -> bool:
    # Capture software calls the parent that it adds "Reference".
    return names.parse(name).part == "root" and "reference" not in name.lower()


def _poses_of(clip: Clip, bone: int) -> tuple[Array, Array]:
    """Return the world rotation, (F, 4), and position, (F, 3), of a bone or the object."""
    if bone == OBJECT and clip.carrier:
        clip, bone = clip.carrier, 0
    return clip.rotations[:, bone], clip.positions[:, bone]


def _path_of(body: Body, clip: Clip, bone: int | None, upright: Array) -> tuple[RootPath, Array]:
    """Return a root's path, and its position at rest, (3,). With no `bone` the path stays there.

    An object that moves is at rest as it starts.
    """
    skeleton, bearing = body.skeleton, rest_bearing(body)
    rest, point = upright, quat.rotate(upright, skeleton.origin)
    if clip.carrier:
        rest, point = (each[0] for each in _poses_of(clip, OBJECT))
    rotation, position = np.tile(rest, (len(clip), 1)), np.tile(point, (len(clip), 1))
    if bone == OBJECT:
        rotation, position = _poses_of(clip, OBJECT)
    elif bone is not None:
        aside = vec.reject(skeleton.heads[bone] - skeleton.origin, quat.unrotate(bearing, UP))
        aside = aside * (vec.norm(aside) > AT_HOME * body.leg_length())
        rotation, position = clip.rotations[:, bone], clip.carry(bone, skeleton.origin + aside)
        point = point + quat.rotate(rest, aside)

    rotation = quat.mul(rotation, quat.inverse(rest))
    top = quat.unrotate(rotation[0], UP)
    if vec.angle(top, UP) > LAID_OVER:
        tilt = quat.between(top, UP)
        rotation, rest = quat.mul(rotation, quat.inverse(tilt)), quat.mul(tilt, rest)
    left = quat.rotate(rest, rig_left(body)) * FLAT
    left = vec.unit(left) if vec.norm(left) > MIN_LEVEL else LEFT
    return RootPath(rotation, position, left), point


def _stays_with(body: Body, clip: Clip, path: RootPath, time_filter: TimeFilter) -> bool:
    """Tell whether the body stays with a root, and neither walks off nor stands beside it."""
    places = _from_root(body, clip, path) / body.leg_length()
    distances, standing = vec.norm(places), _standing(body, clip)
    if distances[:, 0].max() > REACH or (standing.all() and distances.min() > STEPS_AWAY):
        return False
    gone = vec.norm(places[-1] - places[0]).min()
    if time_filter.period is not None:
        return bool(gone < LAP)
    count = max(round(END * time_filter.fps), 1)
    return not (gone > STEPS_AWAY and standing[:count].any() and standing[-count:].any())


def _from_root(body: Body, clip: Clip, path: RootPath) -> Array:
    """Return the hips and then each ankle over the ground, seen from the root: (F, 1 + L, 3)."""
    points = np.stack([body.centre(clip), *(leg.joints(clip)[2] for leg in body.legs)], axis=1)
    yaw = quat.yaw(quat.twist_angle(path.rotation, UP))
    return quat.unrotate(yaw[:, None], (points - path.position[:, None]) * FLAT)


def _standing(body: Body, clip: Clip) -> Array:
    """Return the mask of frames, (F,), on which a leg holds the hips up."""
    height = body.centre(clip)[:, 2] - _lowest_ankle(body, clip)
    standing: Array = height > STANDING * _hip_height(body)
    return standing


def _lowest_ankle(body: Body, clip: Clip) -> Array:
    """Return its world height, (F,)."""
    lowest: Array = np.min([leg.joints(clip)[2][:, 2] for leg in body.legs], axis=0)
    return lowest


def _is_gait(body: Body, clip: Clip, pace: Pace) -> bool:
    """Tell whether the hips keep going over the ground from the first frame to the last."""
    if pace.time_filter.period is None and len(clip) < LONGEST_DODGE * pace.time_filter.fps:
        return False
    moves = velocity(pace.time_filter, body.centre(clip) * FLAT) - pace.ground_velocity
    return bool(vec.norm(moves).min() > UNDER_WAY * body.leg_length())


def _hip_height(body: Body) -> float:
    """Return how far the hips are from the ankles at rest, in world units."""
    joints = (leg.joints(body.rest) for leg in body.legs)
    return float(np.mean([vec.norm(hip - ankle) for hip, _, ankle in joints]))


def _moves(rotation: Array, position: Array, size: float) -> bool:
    shifts = vec.norm(np.ptp(position, axis=0)) > STILL * size
    return bool(shifts or quat.difference(rotation, rotation[:1]).max() > STILL)


def _angle_of(left: Array) -> float:
    """Return the heading of a body that has this left, as `Body.heading` counts it."""
    return float(np.arctan2(left[1], left[0]))
