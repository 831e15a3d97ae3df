"""What a run of the stack tells the user."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, cast

from bpy.types import Action, Object

from ...bridge.anim import keying, sampling
from ...bridge.rig import constrained_bones, skinning
from ...bridge.scene import constrained_object
from ...core.analysis.contacts import Contact
from ...core.anim.skeleton import Skeleton
from ...core.controls.rig import ControlRig
from ...core.errors import listing
from ...core.ik.motion import Motion, keyed_bones
from ...core.matching.shot import Played
from ...core.math.vec import Array
from ...core.retarget.solve import Retargeted
from ...core.rig.body.extras import other_bones
from ...core.rig.body.model import Body
from ...core.sequence.assemble import Span
from ...core.skin.touches import Touch
from ...core.stack.recipe import Recipe
from ...core.stack.run import Result
from ...core.steps.context import Landing
from ...properties.stack_json import StoredReport

NO_ROOT = "has no root bone above its hips, so the object travels."  # an export says where it goes


@dataclass(frozen=True)
class Report:
    """The result of a retarget or a warp: its action, quality figures and warnings.

    Errors of length are in % of the character's leg. A figure that does not apply is None.
    """

    action: Action
    frame_start: int
    frame_end: int
    fps: float
    slide: float | None  # of planted feet, a second
    ground_error: float | None
    limb_error: float  # degrees
    contacts: list[Contact]
    floor: float
    warnings: list[str]
    # Of a retarget.
    unmapped_source: list[str] = field(default_factory=list)
    unmapped_target: list[str] = field(default_factory=list)
    scale: float | None = None
    source_up: str | None = None
    source_floor: float | None = None
    source_rest_pose: str | None = None
    target_rest_pose: str | None = None
    # Of Travel, Stride or Orientation: means, with speeds in scene units a second.
    speed: float | None = None
    authored_speed: float | None = None
    play_rate: float | None = None
    step_length: float | None = None
    # Of a sequence: where each clip plays, before any step retimes it.
    spans: list[Span] = field(default_factory=list)
    # Of Make Loop: the first and the last frame of the source that it has cut.
    loop_start: int | None = None
    loop_end: int | None = None
    # Of Body Contact: the deepest that a limb is in the body, and that the skin is in the floor.
    body_depth: float | None = None
    floor_depth: float | None = None
    touches: list[Touch] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # the meshes that are not in its shape
    # Of Marks: how near each is landed on, in the order of their frames.
    landings: list[Landing] = field(default_factory=list)
    # Of motion matching: which clip plays when, and the mean distance from the hips to the path in
    # the result, and as the search left it for Stride to remove.
    played: list[Played] = field(default_factory=list)
    path_error: float | None = None
    search_error: float | None = None

    def as_dict(self) -> dict[str, Any]:
        """Return the report as plain data, ready for JSON."""
        data = {each.name: getattr(self, each.name) for each in fields(self)}
        listed = ("contacts", "spans", "touches", "landings", "played")
        lists = {name: list(map(asdict, data[name])) for name in listed}
        return data | lists | {"action": self.action.name}


def storable(report: Report, world: Array) -> StoredReport:
    """Return the report as the stack stores it, with the object's (4, 4) world matrix."""
    data = replace(report, contacts=[], touches=[]).as_dict()
    del data["spans"], data["played"]  # their sources store their own
    return cast(StoredReport, data | {"world": world.tolist()})


def report_on(
    target: Object, recipe: Recipe, result: Result, action: Action, extra_warnings: list[str]
) -> Report:
    """Make the report of a run. `extra_warnings` are those that writing the result gave."""
    motion, obstacles = result.motion, keying.obstacles(target, action)
    report = Report(
        action=action,
        frame_start=motion.clip.start,
        frame_end=motion.clip.start + len(motion.clip) - 1,
        fps=motion.clip.fps,
        slide=result.slide,
        ground_error=result.ground_error,
        limb_error=result.limb_error,
        contacts=list(result.contacts),
        floor=motion.floor,
        spans=list(result.spans),
        path_error=result.path_error,
        landings=list(result.landings),
        body_depth=result.body_depth,
        floor_depth=result.floor_depth,
        touches=list(result.touches),
        left_out=list(result.shape.left_out) if result.shape else [],
        warnings=_warnings(target, recipe, result, extra_warnings) + obstacles,
    )
    if matched := result.matched:
        report = replace(report, played=list(matched.played), search_error=matched.search_error)
    if result.timing and (loop := result.timing.loop):
        report = replace(report, loop_start=loop[0], loop_end=loop[1])
    if retargeted := result.retargeted:
        source, driven = retargeted.source, {motion.body.skeleton.names[b] for b in motion.driven}
        used = {
            source.body.skeleton.names[bone] for link in retargeted.links for bone in link.source
        }
        report = replace(
            report,
            unmapped_source=_unmapped(source.body, used),
            unmapped_target=_unmapped(retargeted.body, driven),
            scale=retargeted.scale,
            source_up=source.up,
            source_floor=source.floor,
            source_rest_pose=source.reference.rest_pose,
            target_rest_pose=retargeted.rest_pose,
        )
    return replace(report, **asdict(result.speeds)) if result.speeds else report


def _unmapped(body: Body, used: set[str]) -> list[str]:
    """List the unused bones, but for roots and end markers, which have no motion to miss."""
    kinds = other_bones(body)
    idle = {*kinds["root"], *kinds["end"], *body.skeleton.stand_ins}
    return [n for bone, n in enumerate(body.skeleton.names) if n not in used and bone not in idle]


def overruled_bone_warnings(target: Object, rig: Skeleton, motion: Motion) -> list[str]:
    """Warn of constraints and drivers on keyed bones, for a rig that has no controls."""
    names = [n for n in keyed_bones(rig, motion) if rig.index(n) in rig.constrained]
    if not (names := constrained_bones.without_corrected(target, names)):
        return []
    return [
        f"Constraints or drivers overrule the keys on {listing(names, 3)}. "
        "Mute them to see the result that these figures are of."
    ]


def _overruled_object_warnings(target: Object, motion: Motion) -> list[str]:
    """Warn of constraints and drivers on the object, if the result has keys on the object."""
    if motion.object_motion is None:
        return []
    culprits = []
    if constraints := constrained_object.overruling_constraints(target):
        culprits.append(f"constraints ({listing(constraints, 3)})")
    if channels := constrained_object.driven_channels(target):
        culprits.append(f"drivers ({listing(channels, 3)})")
    if not culprits:
        return []
    return [
        f"The object '{target.name}' has {' and '.join(culprits)} that can overrule the keys "
        "that move it. Mute them to see the result that these figures are of."
    ]


def limb_switch_warnings(rig: ControlRig, recipe: Recipe) -> list[str]:
    """Warn if FK or IK was asked of a rig whose limbs cannot be switched."""
    mode = recipe.control.controls
    if rig.has_limb_switches or mode == "AUTO":
        return []
    return [
        f"No IK/FK switch was found on '{rig.skeleton.name}', so its limbs are keyed as they are "
        f"and not as {mode}. Switch them yourself first, and leave 'controls' automatic."
    ]


def _warnings(
    target: Object, recipe: Recipe, result: Result, extra_warnings: list[str]
) -> list[str]:
    motion, retargeted = result.motion, result.retargeted
    bodies = (retargeted.source.body, motion.body) if retargeted else (motion.body,)
    warnings = [f"{body.skeleton.name}: {doubt}" for body in bodies for doubt in body.doubts]
    warnings += extra_warnings + _overruled_object_warnings(target, motion)
    if retargeted:
        warnings += _retarget_warnings(retargeted, recipe)
    elif sampling.follows_others(target):
        warnings.append(
            f"A parent, constraint or driver may move '{target.name}', which the warp does not "
            "see. Use Travel in its place."
        )
    if result.shape and result.shape.is_standard and skinning.body_meshes_of(target):
        warnings.append(
            f"No mesh of '{target.name}' counts as its body, so Body Contact uses a standard one. "
            "Give the mesh vertex groups for its bones, or include it under Shape."
        )
    if recipe.root.root_motion == "IN_PLACE" and result.landings:
        warnings.append(
            "Root Motion is In Place, which takes the character off its marks. The landings are "
            "measured before that. Choose another Root Motion to keep them."
        )
    if recipe.root.root_motion == "ROOT" and motion.body.root is None:
        parent = motion.body.skeleton.names[motion.body.mover]
        warnings.append(
            f"'{target.name}' {NO_ROOT}"
            if motion.body.mover == motion.body.hips
            else f"The hips of '{target.name}' are connected to '{parent}', so the object "
            "travels. Turn off Connected on the hips."
        )
    return warnings + result.warnings


def _retarget_warnings(retargeted: Retargeted, recipe: Recipe) -> list[str]:
    skeleton, warnings = retargeted.motion.body.skeleton, []
    connected = [
        skeleton.names[bone]
        for link in retargeted.links
        if link.settings.translation != "NONE" and link.name != "hips"
        for bone in link.target
        if bone in skeleton.connected
    ]
    if connected:
        warnings.append(
            f"Connected bones cannot be moved: turn off Connected on {listing(connected, 3)}."
        )
    if retargeted.rest_pose == "nonsense" and recipe.retarget.reference == "AUTO":
        warnings.append(
            f"The rest pose of '{skeleton.name}' is no standing body, so its spine, shoulders and "
            "hands may be bent. If the source has the same rest, set Reference to Rest Poses."
        )
    return warnings
