"""What a run of the stack tells the user."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, cast

from bpy.types import Action, Object

from ...bridge.anim import keying, sampling
from ...bridge.rig import constrained_bones
from ...core.analysis.contacts import Contact
from ...core.anim.skeleton import Skeleton
from ...core.controls.rig import ControlRig
from ...core.errors import listing
from ...core.ik.motion import Motion, keyed_bones
from ...core.math.vec import Array
from ...core.retarget.solve import Retargeted
from ...core.rig.body.extras import other_bones
from ...core.rig.body.model import Body
from ...core.stack.recipe import Recipe
from ...core.stack.run import Result
from ...properties.stack_json import StoredReport


@dataclass(frozen=True)
class Report:
    """Lengths are in % of the character's leg. What a run has no figure for is None."""

    action: Action
    frame_start: int
    frame_end: int
    fps: float
    slide: float | None  # a second, while planted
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

    def as_dict(self) -> dict[str, Any]:
        """Plain data, ready for JSON."""
        data = {each.name: getattr(self, each.name) for each in fields(self)}
        return data | {"action": self.action.name, "contacts": list(map(asdict, self.contacts))}


def storable(report: Report, world: Array) -> StoredReport:
    """Return the report as the stack stores it, with the object's (4, 4) world matrix."""
    return cast(StoredReport, report.as_dict() | {"contacts": [], "world": world.tolist()})


def report_on(
    target: Object, recipe: Recipe, result: Result, action: Action, held: list[str]
) -> Report:
    """`held` are the warnings about the rig's constraints."""
    motion = result.motion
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
        warnings=_warnings(target, recipe, result, held),
    )
    if first := result.retargeted:
        source, driven = first.source, {motion.body.skeleton.names[b] for b in motion.driven}
        used = {source.body.skeleton.names[bone] for link in first.links for bone in link.source}
        report = replace(
            report,
            unmapped_source=_unmapped(source.body, used),
            unmapped_target=_unmapped(first.body, driven),
            scale=first.scale,
            source_up=source.up,
            source_floor=source.floor,
            source_rest_pose=source.reference.rest_pose,
            target_rest_pose=first.rest_pose,
        )
    if steered := result.steered:
        report = replace(
            report,
            speed=steered.speed,
            authored_speed=steered.authored_speed,
            play_rate=float(steered.trajectory.pace.rate.mean()),
            step_length=float(steered.trajectory.pace.step.mean()),
        )
    return report


def _unmapped(body: Body, used: set[str]) -> list[str]:
    """Roots and end markers have no motion of their own to miss."""
    kinds = other_bones(body)
    idle = {*kinds["root"], *kinds["end"]}
    return [n for bone, n in enumerate(body.skeleton.names) if n not in used and bone not in idle]


def overruled(target: Object, rig: Skeleton, motion: Motion) -> list[str]:
    """Of a rig whose own bones are keyed."""
    names = [n for n in keyed_bones(rig, motion) if rig.index(n) in rig.constrained]
    if not (names := constrained_bones.without_corrected(target, names)):
        return []
    return [
        f"Constraints or drivers overrule the keys on {listing(names, 3)}. "
        "Mute them to see the result that these figures are of."
    ]


def unswitched(rig: ControlRig, recipe: Recipe) -> list[str]:
    mode = recipe.control.controls
    if rig.is_rigify or mode == "AUTO":
        return []
    return [
        f"Only Rigify's limbs can be switched to {mode}, so '{rig.skeleton.name}' is keyed as its "
        "switches stand. Set them yourself first, and leave 'controls' automatic."
    ]


def _warnings(target: Object, recipe: Recipe, result: Result, held: list[str]) -> list[str]:
    motion, first = result.motion, result.retargeted
    bodies = (first.source.body, motion.body) if first else (motion.body,)
    found = [f"{body.skeleton.name}: {doubt}" for body in bodies for doubt in body.doubts]
    found += held
    if first:
        found += _retarget_warnings(first, recipe)
    elif sampling.follows_others(target):
        found.append(
            f"A parent, constraint or driver may move '{target.name}', which the warp does not "
            "see. Use Travel in its place."
        )
    if recipe.root.root_motion == "ROOT" and motion.body.root is None:
        held_by = motion.body.skeleton.names[motion.body.mover]
        found.append(
            f"'{target.name}' has no root bone above its hips, so the object travels."
            if motion.body.mover == motion.body.hips
            else f"The hips of '{target.name}' are connected to '{held_by}', so the object "
            "travels. Turn off Connected on the hips."
        )
    return found + result.warnings + keying.obstacles(target)


def _retarget_warnings(first: Retargeted, recipe: Recipe) -> list[str]:
    skeleton, found = first.motion.body.skeleton, []
    stuck = [
        skeleton.names[bone]
        for link in first.links
        if link.settings.translation != "NONE" and link.name != "hips"
        for bone in link.target
        if bone in skeleton.connected
    ]
    if stuck:
        found.append(f"Connected bones cannot be moved: turn off Connected on {listing(stuck, 3)}.")
    if first.rest_pose == "nonsense" and recipe.retarget.reference == "AUTO":
        found.append(
            f"The rest pose of '{skeleton.name}' is no standing body, so its spine, shoulders and "
            "hands may be bent. If the source has the same rest, set Reference to Rest Poses."
        )
    return found
