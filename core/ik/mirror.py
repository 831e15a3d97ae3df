"""Make the left-right mirror image of a motion.

With S the reflection of the world, a bone takes the rotation S R M, where R is its partner's and M
is the reflection that lays the bone at rest on its partner at rest. M comes from the reference
pose, so neither bone rolls nor a lopsided rest pose matter.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..anim.channels import ObjectMotion
from ..anim.clip import Clip
from ..anim.root_path import RootPath
from ..anim.skeleton import forward_kinematics
from ..math import quat, vec
from ..math.vec import LEFT, Array
from ..rig.body.model import Body, other_side, per_body
from ..rig.mirror import find_mirror
from ..rig.reference import rest_bearing
from .goal import Goal
from .motion import Motion

START_HEADING = 0.25  # seconds over which the way that a clip starts facing is averaged
# A body this near to its armature's own plane of symmetry is meant to be on it. Otherwise a walk
# that goes straight ahead would veer when it is mirrored.
SQUARE_ANGLE = np.radians(5)
SQUARE_GAP = 0.05  # leg lengths
SYMMETRIC = 2e-3  # leg lengths between a joint and its partner's image, in a symmetric rest pose
REFERENCE_WEIGHT = 1e-3  # so that the reference pose decides only what the joints leave open
MIN_LEVER = 0.01  # leg lengths: a child that is nearer than this shows no direction


@dataclass(frozen=True, eq=False)
class Plane:
    """An upright mirror in the world."""

    point: Array  # (3,)
    normal: Array  # (3,) unit and level

    def vectors(self, vectors: Array) -> Array:
        """Reflect (..., 3) directions."""
        images: Array = vectors - 2 * (vectors @ self.normal)[..., None] * self.normal
        return images

    def points(self, points: Array) -> Array:
        """Reflect (..., 3) positions."""
        images: Array = self.point + self.vectors(points - self.point)
        return images

    @property
    def half_turn(self) -> Array:
        """The rotation, (4,), that is the reflection with every direction then reversed."""
        return np.concatenate([[0.0], self.normal])


def rest_plane(body: Body) -> Plane:
    """Return the upright plane between the left and the right of the body at rest."""
    left = quat.unrotate(rest_bearing(body), LEFT) * vec.FLAT
    return Plane(body.centre(body.rest)[0], vec.unit(left) if vec.norm(left) > 0.1 else LEFT)


def start_heading(motion: Motion) -> float:
    """Return the way that the body faces as it starts, in radians from -Y."""
    # A cycle starts mid-stride with its hips swung, so its mean heading is the true one.
    frames = motion.time_filter.period or max(round(START_HEADING * motion.clip.fps), 1)
    return float(motion.body.heading(motion.clip)[:frames].mean())


def _root_plane(root: RootPath) -> Plane:
    return Plane(root.position[0], quat.rotate(quat.yaw(root.ahead), root.left))


def _sets_off_turned(motion: Motion, root: RootPath) -> bool:
    """Tell whether a root starts off the way that the body faces, and that is not its own ahead."""
    frames = motion.time_filter.period or round(START_HEADING * motion.clip.fps)
    way = (root.position[min(frames, len(root.position) - 1)] - root.position[0]) * vec.FLAT
    if vec.norm(way) < SQUARE_GAP * motion.body.leg_length():
        return False
    left, own = vec.cross(vec.UP, way), quat.rotate(quat.yaw(start_heading(motion)), LEFT)
    return bool(vec.angle(left, own) < SQUARE_ANGLE < vec.angle(left, _root_plane(root).normal))


def start_plane(motion: Motion) -> Plane:
    """Return the upright plane through where the body starts, along the way that it faces.

    For a game's clip it is the root's plane, which all the rig's clips share.
    """
    if (root := motion.root_path) and root.aligned and not _sets_off_turned(motion, root):
        return _root_plane(root)
    body, clip, rest = motion.body, motion.clip, rest_plane(motion.body)
    normal, point = quat.rotate(quat.yaw(start_heading(motion)), LEFT), body.centre(clip)[0]
    if vec.angle(normal, rest.normal) > SQUARE_ANGLE:
        return Plane(point, normal)
    near = abs((point - rest.point) @ rest.normal) < SQUARE_GAP * body.leg_length()
    return Plane(rest.point if near else point, rest.normal)


@per_body
def partners_of(body: Body) -> tuple[int, ...]:
    """Return each bone's partner: itself for a centre bone, and -1 for one with none."""
    skeleton = body.skeleton
    found = list(find_mirror(skeleton, quat.unrotate(rest_bearing(body), LEFT)).partners)
    known = {bone: bone for bone in skeleton.with_ancestors([body.hips])}
    for name, bones in body.parts.items():
        known |= zip(bones, body.parts.get(other_side(name), ()), strict=False)
    for name, bone in body.roles.items():
        if other_side(name) in body.roles:
            known[bone] = body.roles[other_side(name)]
    for bone, partner in known.items():
        found[bone] = partner
    return tuple(other if other >= 0 and found[other] == b else -1 for b, other in enumerate(found))


def mirrored(motion: Motion, plane: Plane | None = None) -> Motion:
    """Swap the left and the right of a motion, and reflect it in `plane`, or its `start_plane`.

    Bones keep their lengths. One with no partner keeps its pose on its parent. The object and the
    bones above the hips start as they did, so a root that stays still is not moved.
    """
    body, plane = motion.body, plane or start_plane(motion)
    partners = np.array(partners_of(body))
    across = np.where(partners < 0, np.arange(len(partners)), partners)
    fits = _fits(body, motion.reference, across)

    def goal_image(goal: Goal) -> Goal:
        bone, position, carrier = int(across[goal.bone]), goal.position, goal.relative_to
        if carrier is not None:
            carrier = int(across[carrier])
        if position is not None and carrier is not None:
            position = -quat.unrotate(fits[carrier], position)
        elif position is not None:
            position = plane.points(position)
        return replace(
            goal,
            bone=bone,
            position=position,
            rotation=None if goal.rotation is None else _image(goal.rotation, plane, fits[bone]),
            offset=-quat.unrotate(fits[bone], goal.offset),
            relative_to=carrier,
        )

    names = [leg.name for leg in body.legs]
    legs = [names.index(other_side(n)) if other_side(n) in names else names.index(n) for n in names]
    contacts, moves = motion.foot_contacts, motion.object_motion
    if moves is not None:
        rotation, position = np.atleast_2d(moves.rotation), np.atleast_2d(moves.position)
        moves = ObjectMotion(*_from_same_start(rotation, position, plane), moves.scale)
    return replace(
        motion,
        clip=_clip_image(body, motion.clip, plane, partners, fits),
        foot_contacts=[
            replace(contacts[other], leg=own.leg, length=own.length, jointed=own.jointed)
            for own, other in zip(contacts, legs, strict=False)
        ],
        foot_ik_weights=[motion.foot_ik_weights[other] for other in legs],
        ground_velocity=plane.vectors(motion.ground_velocity),
        driven=frozenset({body.mover, *(int(across[bone]) for bone in motion.driven)}),
        resting=frozenset(int(across[bone]) for bone in motion.resting),
        object_motion=moves,
        goals=tuple(map(goal_image, motion.goals)),
        cues=motion.cues and motion.cues.mirrored(),
        root_path=motion.root_path and _root_image(motion.root_path, plane),
    )


def _root_image(root: RootPath, plane: Plane) -> RootPath:
    """Mirror a root's path. In any plane but its own, it starts as it did."""
    if not (root.aligned and np.allclose(plane.normal, _root_plane(root).normal)):
        rotation, position = _from_same_start(root.rotation, root.position, plane)
        return replace(root, rotation=rotation, position=position)
    rotation = _image(root.rotation, plane, quat.inverse(Plane(plane.point, root.left).half_turn))
    return replace(root, rotation=rotation, position=plane.points(root.position))


def _image(rotations: Array, plane: Plane, fit: Array) -> Array:
    """Return S R M. Each reflection is minus a rotation, and the two signs cancel."""
    return quat.mul(quat.mul(plane.half_turn, rotations), fit)


def _fits(body: Body, reference: Array, across: Array) -> Array:
    """Return minus each bone's M, as rotations: (B, 4).

    It is the fit of Kabsch between the directions to the next joints of the bone and its partner.
    A foot keeps to the reference pose, in which its sole is flat.
    """
    skeleton, size, upright = body.skeleton, body.leg_length(), rest_bearing(body)
    half_turn = np.concatenate([[0.0], LEFT])
    fits = quat.mul(quat.mul(quat.inverse(reference[across]), half_turn), reference)
    ends = [leg.end for leg in body.legs if leg.end is not None]
    feet = [bone for end in ends for bone in (end, *skeleton.below(end))]
    others = np.setdiff1d(np.arange(len(skeleton)), feet)

    main = {*body.roles.values(), *(bone for part in body.parts.values() for bone in part)}
    joints = sorted({*skeleton.with_ancestors(main)} & {*skeleton.below(body.hips)})
    places = quat.rotate(upright, skeleton.heads - body.centre(body.rest)[0])
    if vec.norm(places[joints] * [-1, 1, 1] - places[across[joints]]).max() < SYMMETRIC * size:
        fits[others] = quat.mul(quat.mul(quat.inverse(upright), half_turn), upright)
        return fits

    sums = REFERENCE_WEIGHT * quat.to_matrix(fits)
    for child in joints:
        bone, own, other = skeleton.parents[child], *skeleton.offsets[[child, across[child]]]
        paired = skeleton.parents[across[child]] == across[bone]
        if paired and min(vec.norm(own), vec.norm(other)) > MIN_LEVER * size:
            sums[bone] -= np.outer(vec.unit(other), vec.unit(own))
    u, _, vt = np.linalg.svd(sums[others])
    u[:, :, 2] *= np.linalg.det(u @ vt)[:, None]
    fits[others] = quat.from_matrix(u @ vt)
    return fits


def _from_same_start(rotation: Array, position: Array, plane: Plane) -> tuple[Array, Array]:
    """Mirror how a rigid thing moves from its first frame. Its path is (F, 4) and (F, 3)."""
    change = quat.mul(rotation, quat.inverse(rotation[0]))
    image = _image(change, plane, quat.inverse(plane.half_turn))
    beside = position[0] - plane.points(position[0])
    return quat.mul(image, rotation[0]), plane.points(position) + quat.rotate(image, beside)


def _clip_image(body: Body, clip: Clip, plane: Plane, partners: Array, fits: Array) -> Clip:
    skeleton, count = clip.skeleton, len(clip)
    images = _image(clip.rotations[:, partners], plane, fits)
    rotations = {bone: images[:, bone] for bone in np.flatnonzero(partners >= 0).tolist()}
    moves = {bone: plane.vectors(clip.translation(partners[bone])) for bone in rotations}
    above = {
        bone: _from_same_start(clip.rotations[:, bone], clip.positions[:, bone], plane)
        for bone in skeleton.above(body.mover)
    }
    rotations |= {bone: rotation for bone, (rotation, _) in above.items()}
    for bone in (bone for bone in skeleton.order if bone not in rotations):
        parent = rotations.get(skeleton.parents[bone], quat.IDENTITY)
        change = quat.mul(parent, quat.inverse(clip.parent_rotation(bone)))
        rotations[bone] = quat.mul(change, clip.rotations[:, bone])
        moves[bone] = quat.rotate(change, clip.translation(bone))

    new = Clip(skeleton, *forward_kinematics(skeleton, count, rotations, moves), clip.fps)

    def place(bone: int, offset: Array) -> None:
        new.positions[:, [bone, *skeleton.below(bone)]] += offset[:, None]

    for bone, (_, position) in reversed(above.items()):
        place(bone, position - new.positions[:, bone])
    place(body.mover, plane.points(body.centre(clip)) - body.centre(new))
    # Bones beside the body, such as IK targets and props, are placed in the world as it is.
    for bone in skeleton.order:
        beside = skeleton.parents[bone] in (-1, *above) and bone not in (body.mover, *above)
        if beside and partners[bone] >= 0 and bone not in skeleton.connected:
            place(bone, plane.points(clip.positions[:, partners[bone]]) - new.positions[:, bone])
    return replace(clip, rotations=new.rotations, positions=new.positions)
