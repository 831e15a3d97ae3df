"""Make the previews of poses and snippets."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

import bpy
import numpy as np
from bpy.types import Object

from ...bridge.anim import pose_state, sampling
from ...bridge.poses import flipbook, previews, shading, viewpoints
from ...bridge.poses.applier import PoseApplier
from ...bridge.poses.values import visiting
from ...bridge.rig import armature
from ...core.anim.clip import Clip
from ...core.anim.skeleton import Skeleton
from ...core.errors import PosewrightError, listing
from ...core.math import quat, vec
from ...core.math.vec import Array
from ...core.poses import framing, thumbnails
from ...core.poses.framing import Viewpoint
from ...core.poses.model import REST, Pose
from ...core.poses.thumbnails import FLIPBOOK_FRAMES, Preview
from ...core.rig.body.animal import find_any_body
from ...core.rig.body.model import Body
from .fitting import ApplyOptions, fit_to_rig
from .rigs import require_posable
from .storage import AnyPose, change

View: TypeAlias = str | Object
VIEWS = ("AUTO", "PART", "CAMERA", "VIEWPORT")

_MOVED = 1e-3  # of the character's size; a vertex that goes less far has only a faint weight
_NUDGE = quat.from_rotvec(np.full(3, 0.1))[None]  # about a slanted axis, which no lock stops


def check_view(view: object) -> None:
    """Raise unless `view` is one of VIEWS or a camera."""
    if not (view.type == "CAMERA" if isinstance(view, Object) else view in VIEWS):
        given = getattr(view, "name", view)
        raise PosewrightError(f"'view' is {given!r}; give a camera, or one of {listing(VIEWS)}.")


def render_again(rig: Object, pose: AnyPose, own_frame: bool = True, view: View = "AUTO") -> None:
    """Render the pose on the rig, on the frame that it was made on or else on the current one."""
    check_view(view)
    values = fit_to_rig(require_posable(rig), pose, ApplyOptions(), first_frame=False).pose
    with on_frame(values.start + len(values) // 2 if own_frame else None):
        preview = render(rig, values, view)
    change(pose, lambda action: flipbook.write(action, preview))


def load_picture(pose: AnyPose, file: Path) -> None:
    """Make the middle of a picture the pose's preview."""
    preview = Preview(thumbnails.packed(previews.read_picture(file)))
    change(pose, lambda action: flipbook.write(action, preview))


@contextmanager
def on_frame(frame: int | None) -> Iterator[None]:
    """Go to a frame for the block, with the camera that its marker binds. None stays here."""
    with ExitStack() as stack:
        if frame is not None:
            stack.enter_context(visiting())(frame)
        yield


def render(rig: Object, pose: Pose, view: View = "AUTO") -> Preview:
    """Render a pose, or some frames of a snippet, on the rig. The rig's own pose is kept."""
    bpy.context.view_layer.update()  # or a pending evaluation of its keys would undo the pose
    rows = np.linspace(0, len(pose) - 1, min(len(pose), FLIPBOOK_FRAMES)).round().astype(int)
    stills = [pose.frame(row) for row in rows]
    fixed = _chosen_viewpoint(view)
    with pose_state.in_pose_position(rig):
        if fixed is None:
            renders = _of_posed_part(rig, stills, view == "AUTO")
        else:
            renders = _rendered(rig, stills, [fixed] * len(stills), True)
    return thumbnails.composed(renders, shading.background())


def _chosen_viewpoint(view: View) -> Viewpoint | None:
    if view in ("AUTO", "PART"):
        return None
    if view == "VIEWPORT":
        return viewpoints.of_viewport()
    if (camera := view if isinstance(view, Object) else viewpoints.scene_camera()) is None:
        raise PosewrightError(
            "The scene has no camera to take the preview from. Add one, or choose another view."
        )
    return viewpoints.of_camera(camera)


def _rendered(rig: Object, stills: list[Pose], views: list[Viewpoint], with_set: bool) -> Array:
    renders = []
    for still, viewpoint in zip(stills, views, strict=True):
        with PoseApplier(rig, still).shown():
            renders.append(previews.render(rig, viewpoint, with_set))
    return np.array(renders)


def _of_posed_part(rig: Object, stills: list[Pose], try_camera: bool) -> Array:
    """Render the part that is posed so that it fills the picture, by a camera that does so too."""
    skeleton, middle = armature.read_skeleton(rig, skin=False), stills[len(stills) // 2]
    body = _body_of(skeleton)

    def skin_and_joints() -> tuple[Array, Clip]:
        skin, clip = previews.skin_points(rig), sampling.shown_pose(rig, skeleton)
        return skin, body.playing(clip) if body else clip

    skins = [_skin(rig, still) for still in stills]
    with PoseApplier(rig, middle).shown():
        points, now = skin_and_joints()
        nudged = _skin(rig, _nudge(rig, middle), added=1.0)
        at_rest = _skin(rig, middle, added=-1.0)
    size = framing.extent(points) or 1.0
    changes = np.max([_distances(at_rest, skin, len(points)) for skin in skins], axis=0)
    changes[changes < _MOVED * size] = 0.0
    reached = _distances(points, nudged, len(points)) > _MOVED * size
    part, close_up = framing.posed_part(points, reached, changes, body, now)

    def of_part(skin: Array) -> Array:
        return skin[part] if len(skin) == len(part) else skin

    if try_camera and (camera := viewpoints.scene_camera()):
        viewpoint = viewpoints.of_camera(camera)
        if viewpoint.frames_well(np.concatenate(list(map(of_part, skins)))):
            return _rendered(rig, stills, [viewpoint] * len(stills), True)
    # A hand that hangs by the thigh would be hidden, so a close-up has the other bones at rest.
    others = [name for name in rig.pose.bones.keys() if close_up and name not in middle.bones]  # noqa: SIM118
    with PoseApplier(rig, _rest_pose(others)).shown():
        if others:
            skins = [_skin(rig, still) for still in stills]
            with PoseApplier(rig, middle).shown():
                points, now = skin_and_joints()
        part = part if len(points) == len(part) else np.ones(len(points), bool)
        subject = framing.subject_of(points, part, close_up, body, now)
        frames = list(map(of_part, skins))
        followed = frames[len(frames) // 2].mean(axis=0)
        frames = [np.vstack([f, subject.joints + f.mean(axis=0) - followed]) for f in frames]
        views = framing.viewpoints_on(frames, subject, framing.extent(points) or 1.0)
        return _rendered(rig, stills, views, False)


def _skin(rig: Object, pose: Pose, added: float | None = None) -> Array:
    """Return the skin's points in a pose, or with this much of it added to the current one."""
    applier = PoseApplier(rig, pose, None if added is None else Pose({}))
    applier.show(1.0 if added is None else added)
    try:
        return previews.skin_points(rig)
    finally:
        applier.show(0.0)


def _distances(before: Array, after: Array, count: int) -> Array:
    """Return how far each of `count` vertices moved. All did if a modifier has remade them."""
    return (
        vec.norm(after - before) if len(before) == len(after) == count else np.full(count, np.inf)
    )


def _nudge(rig: Object, pose: Pose) -> Pose:
    """Make a small turn and move of each of the pose's bones, to see what skin follows them."""
    lengths = {bone.name: bone.length for bone in rig.data.bones if bone.name in pose.bones}
    return Pose(
        {
            name: {".rotation_quaternion": _NUDGE, ".location": np.full((1, 3), 0.05 * length)}
            for name, length in lengths.items()
        }
    )


def _rest_pose(bones: list[str]) -> Pose:
    paths = (".location", ".rotation_quaternion", ".scale")
    return Pose({bone: {path: np.array([REST[path]]) for path in paths} for bone in bones})


def _body_of(skeleton: Skeleton) -> Body | None:
    with suppress(PosewrightError):
        return find_any_body(skeleton)
    return None
