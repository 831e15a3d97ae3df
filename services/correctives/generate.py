"""Generate Correctives: check what is given, fit and add the shapes, and report."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from bpy.types import Action, Object

from ...bridge.anim import pose_state
from ...bridge.correctives.puppet import Puppet
from ...bridge.pose_driver import rig_pose
from ...bridge.system.progress import progress_bar
from ...core.correctives.settings import GenerateSettings
from ...core.errors import PosewrightError, listing
from ...core.limits import MOST_CORRECTED_JOINTS
from ..pose_driver import pose_space, store
from ..pose_driver.changes import changed_driver
from ..pose_driver.fixes import fixes_of
from ..pose_driver.store import PoseDriver
from . import earlier
from .choice import check_action, subjects_for
from .fitter import Fitter, measure
from .install import install, make_linear
from .studio import studio_for

_POOR = 0.3  # removing less of the distance than this gets a warning


@dataclass(frozen=True)
class GenerateReport:
    """What Generate Correctives made, and how near it comes.

    `before` and `after` are RMS distances from the reference in world units, over the vertices
    near the joints, in poses that were not fitted.
    """

    drivers: list[PoseDriver]
    keys: list[str]
    before: float
    after: float
    warnings: list[str]

    @property
    def removed(self) -> float:
        """The share of the distance that the shapes remove."""
        return 1 - self.after / self.before

    @property
    def summary(self) -> str:
        count = f"{len(self.keys)} shapes remove" if len(self.keys) > 1 else "1 shape removes"
        return f"{count} {self.removed:.0%} of the distance from the reference"


def _joints(puppet: Puppet, bones: Sequence[str] | None, warnings: list[str]) -> list[int]:
    rig = puppet.rig
    named = {name: puppet.joints_named(name) for name in bones or ()}
    joints = list(dict.fromkeys(joint for own in named.values() for joint in own))
    joints = puppet.joints.main if bones is None else joints
    if not joints:
        what = "no bone" if bones is None else f"none of {listing(bones) or 'the bones given'}"
        raise PosewrightError(
            f"In '{rig.name}', {what} is a joint, which turns the skin on a parent. Pick others."
        )
    if len(joints) > MOST_CORRECTED_JOINTS:
        raise PosewrightError(
            f"'{rig.name}' has more than {MOST_CORRECTED_JOINTS} joints to correct, which is the "
            "limit. Select fewer bones at a time."
        )
    if idle := [name for name, own in named.items() if not own]:
        warnings.append(f"{listing(idle, 3)} was left out, as it turns no joint.")
    return list(joints)


@contextmanager
def _pose_kept(rig: Object) -> Iterator[None]:
    """Let the block pose and animate the rig, and keep even what is posed and not keyed."""
    placed = pose_state.capture(rig)
    try:
        with rig_pose.borrowed(rig):
            yield
    finally:
        if pose_state.capture(rig) != placed:
            pose_state.restore(rig, placed)


def generate(
    rig: Object,
    bones: Sequence[str] | None,
    settings: GenerateSettings,
    other: Object | None = None,
    action: Action | None = None,
    meshes: Sequence[Object] | None = None,
) -> GenerateReport:
    """Do what `api.generate_correctives` describes. `other` is a reference object."""
    store.editable(rig)
    check_action(rig, action)
    warnings: list[str] = []
    subjects = subjects_for(rig, meshes, settings.reference, other, warnings)
    puppet = Puppet(rig)
    joints, other = _joints(puppet, bones, warnings), subjects[0].other
    sources = None if bones is None else [puppet.source_of(each)[0] for each in joints]
    old, kept = earlier.sort_out(rig, sources, [each.mesh for each in subjects])
    _require_sound(rig, old)
    ignored = [key for each in old for _, key in earlier.keys_of(store.definition(each))]
    staying = fixes_of(each for each in store.list_drivers(rig) if each not in old)
    staying = [each for each in staying if any(each.mesh == own.mesh for own in subjects)]
    with (
        pose_space.keeping_looks(rig, staying) as approved,
        progress_bar() as progress,
        _pose_kept(rig),
        ExitStack() as undo,
    ):
        for driver in old:  # whose drivers would slow every pose
            now = store.definition(driver)
            undo.callback(store.commit_muted, driver, now)
            store.commit_muted(driver, changed_driver(now, mute=True))
        fitter = Fitter(puppet, action, progress)
        with studio_for(puppet, subjects, ignored) as studio:
            if bones is None:
                more = [each for each in fitter.turned_by_action(studio) if each not in joints]
                joints = [*joints, *more][:MOST_CORRECTED_JOINTS]
            fit = fitter.fit(studio, joints, settings.shapes, other)
            warnings += studio.warnings
        if not fit.shapes:
            raise PosewrightError(
                f"At those joints, '{rig.name}' already looks like the reference, so there is "
                "nothing to correct. Pick other bones, or another reference."
            )
        made = install(rig, fit.shapes, old)
        undo.pop_all()
        warnings += [text for each in subjects for text in make_linear(each.mesh)]
        progress(0.8)
        before, after = measure(fitter, subjects, fit)
        progress(0.9)
        pose_space.approve(fixes_of(made), rig_pose.RigPose({}, rig_pose.current(rig).switches))
    if approved.keys:
        warnings.append(
            f"{listing(approved.keys, 3)} was solved again, so that its approved pose looks as it "
            "did with the new shapes on."
        )
    warnings += approved.warnings
    if kept:
        warnings.append(
            f"{listing([each.name for each in kept], 3)} was kept, as it has been changed or used "
            "since it was generated. To have it made again, remove it first."
        )
    if after > (1 - _POOR) * before:
        warnings.append(
            "The shapes remove little of the distance from the reference. Allow more of them, "
            "or pick fewer bones."
        )
    return GenerateReport(made, [each.name for each in made], before, after, warnings)


def _require_sound(rig: Object, replaced: Sequence[PoseDriver]) -> None:
    """Raise unless the pose drivers that stay do what they say, since they are measured."""
    for driver in (each for each in store.list_drivers(rig) if each not in replaced):
        if problem := store.problem_of(driver):
            raise PosewrightError(f"{problem} Use Check and Rebuild first.")
        if solo := store.item_of(driver).solo:
            raise PosewrightError(f"Target '{solo}' of '{driver.name}' is solo. End that first.")
