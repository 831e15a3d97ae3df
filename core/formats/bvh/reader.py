"""Read a BVH as a skeleton and its motion, Z-up and with the bones Blender's importer makes."""

from dataclasses import dataclass

import numpy as np

from ...anim.channels import Channels, ObjectMotion, to_world
from ...anim.clip import Clip
from ...anim.skeleton import Skeleton
from ...errors import PosewrightError
from ...math import quat, vec
from ...math.vec import Array
from .hierarchy import Joint, read_joints
from .motion import read_motion
from .scanner import Scanner

_Z_UP = np.array([[1.0, 0.0, 0.0], [0.0, 0.0, -1.0], [0.0, 1.0, 0.0]])
_UP = np.array([0.0, 1.0, 0.0])  # the file's, and also a bone's own direction

_SCALE_NOISE = 1e-3  # a scale channel this near 1 is not worth a warning
# Blender drops a bone that has no length in single precision, so a shorter one is lengthened.
_MIN_LENGTH = 1e-3  # file units
_MIN_RELATIVE_LENGTH = 1e-6  # share of its head's distance from the origin
_LENGTHENING = 100  # times the least length
_SAME_POINT = 1e-7  # relative; a head this near its parent's tail is at it
_POLE = 2.5e-4  # radians from -Y within which Blender takes a bone as rotated 180° about Z


@dataclass(frozen=True, eq=False)
class Take:
    """What a BVH holds. Its first frame is frame 1."""

    skeleton: Skeleton
    joints: list[Joint]  # one for each bone
    values: Array  # (frames, channels) as in the file; there may be no frames
    fps: float
    warnings: list[str]  # each reads on from the file's name

    def euler_order(self, bone: int) -> str:
        """Return the rotation mode that Blender's importer gives the bone."""
        axes = "".join("XYZ"[axis] for axis in self.joints[bone].columns("rotation"))
        return axes + "".join(axis for axis in "XYZ" if axis not in axes)

    def channels(self, bone: int, axes: Array) -> Channels:
        """Return the bone's location and rotation on every frame, given its (3, 3) rest axes."""
        joint, to_bone = self.joints[bone], _Z_UP.T @ axes
        translation, angles = (np.zeros((len(self.values), 3), order="F") for _ in range(2))
        for axis, column in joint.columns("position").items():
            translation[:, axis] = self.values[:, column] - joint.offset[axis]
        for axis, column in joint.columns("rotation").items():
            angles[:, axis] = np.radians(self.values[:, column])
        rotation = quat.from_euler(angles, self.euler_order(bone)[::-1])
        rotation[:, 1:] = rotation[:, 1:] @ to_bone
        return Channels(translation @ to_bone, rotation)

    def clip(self) -> Clip:
        """Return the motion in world space, in the file's units."""
        skeleton, frames = self.skeleton, len(self.values)
        if not frames:
            raise PosewrightError("it has a skeleton and no frames. Use a file with motion.")
        local = {bone: self.channels(bone, axes) for bone, axes in enumerate(skeleton.axes)}
        still = ObjectMotion(quat.IDENTITY, skeleton.origin)
        return Clip(skeleton, *to_world(skeleton, frames, local, still), self.fps)


def loads(text: str, name: str) -> Take:
    """Parse a BVH, calling its skeleton `name`. An error names the line but not the file."""
    scanner = Scanner(text.rstrip("\0\x1a \t\n"))  # old tools pad or mark the end
    if not scanner.peek():
        raise PosewrightError("it is empty. Save or copy it again.")
    warnings: list[str] = []
    joints = read_joints(scanner, warnings)
    channels = sum(len(joint.channels) for joint in joints)
    fps, values = read_motion(scanner, len(joints), channels, warnings)
    scales = [column for joint in joints for column in joint.columns("scale").values()]
    if (np.abs(values[:, scales] - 1) > _SCALE_NOISE).any():
        warnings.append("has scale channels, which are not used.")
    return Take(_skeleton(name, joints), joints, values, fps, warnings)


def read_clip(text: str, name: str) -> tuple[Clip, list[str]]:
    """Return the clip that importing the file would give, and the warnings."""
    take = loads(text, name)
    return take.clip(), take.warnings


def _skeleton(name: str, joints: list[Joint]) -> Skeleton:
    offsets, parents = np.array([j.offset for j in joints]), np.array([j.parent for j in joints])
    heads = offsets.copy()
    for bone in np.flatnonzero(parents >= 0):
        heads[bone] += heads[parents[bone]]
    spans = _spans(joints, offsets, parents, heads)
    # Blender's importer joins a bone only to a parent that has no offset of its own.
    joined = (parents >= 0) & ~offsets[parents].any(axis=1)
    joined &= np.isclose(spans[parents], offsets, rtol=_SAME_POINT, atol=0).all(axis=1)
    joined &= np.array([not joint.columns("position") for joint in joints])
    return Skeleton(
        name=name,
        names=tuple(joint.name for joint in joints),
        parents=tuple(parents.tolist()),
        heads=heads @ _Z_UP.T,
        tails=(heads + spans) @ _Z_UP.T,
        orientations=quat.mul(quat.from_matrix(_Z_UP), _unrolled(vec.unit(spans))),
        origin=np.zeros(3),
        connected=frozenset(np.flatnonzero(joined).tolist()),
    )


def _spans(joints: list[Joint], offsets: Array, parents: Array, heads: Array) -> Array:
    """Return each bone's vector from head to tail: to its End Site, or else to its children."""
    spans, below = np.zeros_like(offsets), parents >= 0
    np.add.at(spans, parents[below], offsets[below])
    spans /= np.maximum(np.bincount(parents[below], minlength=len(joints)), 1)[:, None]
    for bone, joint in enumerate(joints):
        if joint.end is not None:
            spans[bone] = joint.end
    least = np.maximum(_MIN_LENGTH, _MIN_RELATIVE_LENGTH * vec.norm(heads))
    spans += np.where(vec.norm(spans) <= least, _LENGTHENING * least, 0.0)[:, None] * _UP
    return spans


def _unrolled(directions: Array) -> Array:
    """Return the orientations of Blender's bones with no roll: the shortest arc from Y."""
    x, y, z = directions.T
    down = (y < 0) & (np.hypot(x, z) <= _POLE)
    return np.where(down[:, None], [0.0, 0.0, 0.0, 1.0], quat.between(_UP, directions))
