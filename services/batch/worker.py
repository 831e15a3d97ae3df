"""A worker process: it holds one rig, and puts each clip that it is sent on it."""

import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import bpy
from bpy.types import Action

from ... import __version__
from ...bridge.anim import actions, pose_state, sampling, takes
from ...bridge.io import file_export, file_import
from ...bridge.rig.skinning import shape_keys_of
from ...bridge.scene.temp_scene import overridden
from ...bridge.system import answering, disk
from ...bridge.system.messages import Done, Fatal, Reply, Request
from ...core.anim.clip import Clip
from ...core.errors import PosewrightError
from ...core.stack.recipe import Recipe
from ...properties import recipe as stored
from ...properties.stack import stack_of
from .. import files, selection
from ..clip_import import rate_warnings
from ..stack.bake import bake, editable_stack
from ..stack.keyed_settings import setting_curves
from ..stack.lifecycle import apply_stack, remove_stack
from ..stack.ownership import keep
from ..stack.scene_inputs import SceneRefs
from ..stack.solve import Job
from . import picture
from .names import Names, file_name, printable
from .options import Options
from .payloads import ClipResult, ConvertTask, GatherTask, Setup

_FIGURES = (
    "frame_start",
    "frame_end",
    "fps",
    "slide",
    "ground_error",
    "limb_error",
    "body_depth",
    "floor_depth",
)


class RigSession:
    """A worker's Blender session with the rig loaded. Every clip leaves it as it was."""

    def __init__(self, file: Path, options: Options, tag: str) -> None:
        self.file, self.options, self.tag = file, options, tag
        self.spent = False  # it must be loaded anew
        self.warnings = file_import.open_file(file, options.fps)
        with selection.blaming(file):
            self.rig = selection.pick_armature(options.armature, animated=False)
            editable_stack(self.rig)
        self.recipe, self.scene_refs = self._stored() if options.stored else self._given()
        with selection.blaming(file):
            self.stick_figure = picture.StickFigure(self.rig, self.recipe)
            self.scene_refs.read(self.rig, self.recipe)

    def _given(self) -> tuple[Recipe, SceneRefs]:
        """Return the recipe and scene objects that the batch's options ask for."""
        options = self.options
        files.prepare(self.rig, imported=self.file.suffix.lower() != ".blend")
        ground = files.find_ground(Path(options.ground), self.file) if options.ground else None
        with selection.blaming(self.file):
            path, look_at = (
                selection.pick_object(name) if name else None
                for name in (options.path, options.look_at)
            )
        return options.recipe(), SceneRefs(path, look_at, ground)

    def _stored(self) -> tuple[Recipe, SceneRefs]:
        """Return the recipe and scene objects of the stack that is saved with the rig.

        Contacts, touches, pins, marks and keyed settings belong to one clip, and are left out.
        """
        stack = stack_of(self.rig)
        stored.start_steps(stack, ExitStack())
        for name in setting_curves(self.rig, stack):  # or the playhead would choose its value
            stored.reset_setting(stack, name)
        scene_refs = replace(SceneRefs.stored(stack), pins=(), marks=())  # they belong to one clip
        found = replace(stored.read_recipe(stack), contacts=None, touches=None), scene_refs
        if stack.result is not None:
            remove_stack(self.rig)
        return found

    def convert(self, task: ConvertTask) -> list[ClipResult]:
        """Retarget and write a clip, and return a result for it or for each of its actions."""
        file, output, options = Path(task["clip"]), Path(task["output"]), self.options
        with self._visiting(file) as added, selection.blaming(file):
            rigs = [obj for obj in selection.armatures() if obj in added.objects]
            source = selection.pick_armature(options.source_armature, animated=True, among=rigs)
            chosen = selection.pick_action(source, task["action"], added.actions)
            several = selection.actions_for(source, added.actions) if options.all_actions else []
            wanted: list[tuple[Action | None, str, Path]] = []
            if len(several) > 1:
                names = Names()
                for action in several:
                    title = action.name.removeprefix(f"{source.name}|")
                    name = names.claim(file_name(title)) + output.suffix
                    wanted.append((action, title, output.with_suffix("") / name))
            else:
                title = files.clip_name(
                    file, source, chosen, task["action"], added.warnings, added.actions
                )
                wanted.append((chosen, printable(title), output))
            added.warnings.extend(rate_warnings(file, added.fps, options.fps))
            clips = [_caught(file, files.read_clip, source, w[0], added.fps) for w in wanted]
        results = []
        for (_, title, path), clip in zip(wanted, clips, strict=True):
            result = (
                clip if isinstance(clip, dict) else _caught(file, self._write, clip, title, path)
            )
            result["warnings"] = [*added.warnings, *self.warnings, *result.get("warnings", ())]
            results.append({"action": title, "named": len(wanted) > 1} | result)
        return results

    def gather(self, task: GatherTask) -> list[ClipResult]:
        """Write takes as the actions of one file, at the rate that most of them have."""
        self.spent = True
        loaded = [takes.load(Path(file)) for file in task["takes"]]
        rates = Counter(round(take.fps, 3) for take in loaded)
        fps = max(rates, key=lambda rate: (rates[rate], rate))
        named = zip(loaded, task["names"], strict=True)
        loaded = [take.at_rate(fps, name, self.rig) for take, name in named]
        loaded = takes.with_same_channels(loaded, self.rig)
        output = Path(task["output"])
        if output.suffix.lower() != ".blend":
            bpy.data.batch_remove(list(bpy.data.actions))
        made = [t.as_action(name, self.rig) for t, name in zip(loaded, task["names"], strict=True)]
        keep(actions.assigned(self.rig)[0])
        actions.assign(self.rig, made[0])
        files.set_timing(fps, loaded[0].start, loaded[0].start + loaded[0].frames - 1)
        draft = disk.draft_beside(output, self.tag)
        with _named(draft, output):
            warnings = file_export.export_several(draft, self.rig, made)
        written = _written(draft, output)
        return [
            {"action": action.name, "fps": fps, "warnings": warnings, **written}
            | {"frame_start": take.start, "frame_end": take.start + take.frames - 1}
            for action, take in zip(made, loaded, strict=True)
        ]

    @contextmanager
    def _visiting(self, file: Path) -> Iterator[file_import.Added]:
        """Add a clip's file to the session for the length of the block."""
        if file == self.file and file.suffix.lower() == ".blend":
            objects, fps = list(bpy.context.scene.objects), sampling.scene_fps()
            yield file_import.Added(objects, list(bpy.data.actions), fps, fps, [], set())
            return
        with ExitStack() as undo:
            # Or Blender would number those of the clip that have the same names.
            for number, each in enumerate([*selection.armatures(), *bpy.data.actions]):
                if not (each.library or each.override_library):
                    undo.enter_context(overridden(each, "name", f"~{number}"))
            added = file_import.add_file(file)
            undo.callback(added.remove)
            yield added

    def _write(self, clip: Clip, name: str, output: Path) -> ClipResult:
        rig, draft = self.rig, disk.draft_beside(output, self.tag)
        with self._restored() as undo, _named(draft, output):
            if output.suffix != ".blend" and (own := bpy.data.actions.get((name, None))):
                undo.enter_context(overridden(own, "name", "~"))  # it is not written
            file_import.set_fps(self.recipe.fps or clip.fps)
            report = bake(rig, Job(name, self.recipe, clip, scene_refs=self.scene_refs, given=True))
            action, figures = apply_stack(rig), report.as_dict()
            files.set_timing(report.fps, report.frame_start, report.frame_end)
            drawing = self.stick_figure.strip(report.frame_start, report.frame_end)
            if output.suffix == takes.SUFFIX:
                frames = report.frame_end - report.frame_start + 1
                takes.save(draft, action, rig, report.frame_start, frames, report.fps)
            else:
                figures["warnings"] += file_export.export(draft, rig)
        return {key: figures[key] for key in (*_FIGURES, "action", "warnings")} | {
            **_written(draft, output),
            "picture": drawing,
        }

    @contextmanager
    def _restored(self) -> Iterator[ExitStack]:
        """Put back the rig's pose, its action and the scene's timing after the block."""
        rig, scene, had = self.rig, bpy.context.scene, set(bpy.data.actions)
        with ExitStack() as undo:
            for owner in (rig, *rig.pose.bones):
                undo.callback(pose_state.restore, owner, pose_state.capture(owner))
            undo.callback(scene.frame_set, scene.frame_current)
            undo.callback(file_import.set_fps, sampling.scene_fps())
            for animated in (rig, *shape_keys_of(rig).values()):
                if animated == rig or animated.animation_data:
                    undo.callback(actions.assign, animated, *actions.assigned(animated))
            try:
                yield undo
            finally:
                if stack_of(rig).result is not None:
                    apply_stack(rig)
                bpy.data.batch_remove(list(set(bpy.data.actions) - had))


def _written(draft: Path, output: Path) -> ClipResult:
    return {"output": str(output), "draft": str(draft), "digest": disk.digest(draft)}


@contextmanager
def _named(draft: Path, output: Path) -> Iterator[None]:
    """Make an error about a draft name the file that the user asked for."""
    try:
        yield
    except PosewrightError as error:
        raise PosewrightError(str(error).replace(draft.name, output.name)) from None


def _caught(file: Path, work: Callable[..., Any], *arguments: object) -> Any:
    """Return what `work` returns, or a result with its error, so that one action fails alone."""
    try:
        with selection.blaming(file):
            return work(*arguments)
    except PosewrightError as error:
        return {"error": str(error)}


def serve() -> None:
    """Answer the parent's requests until it ends. This is a worker process's main loop."""
    session: RigSession | None = None

    def handle(request: Request) -> Reply:
        nonlocal session
        if request.setup is not None:
            setup = cast(Setup, request.setup)
            if setup["version"] != __version__:
                return Fatal(f"A worker has Posewright {__version__}. Install {setup['version']}.")
            try:
                session = RigSession(Path(setup["rig"]), Options(**setup["options"]), setup["tag"])
            except Exception as error:
                return Fatal(_explain(error, setup["rig"]))
            return Done()
        assert session is not None and request.task is not None
        task, start = request.task, time.perf_counter()
        try:
            if session.spent:
                session = RigSession(session.file, session.options, session.tag)
            if "takes" in task:
                results = session.gather(cast(GatherTask, task))
            else:
                results = session.convert(cast(ConvertTask, task))
        except Exception as error:
            session.spent |= not isinstance(error, PosewrightError)
            results = [{"error": _explain(error, task.get("clip", task["output"]))}]
        return Done(results, round(time.perf_counter() - start, 3))

    answering.answer(handle)


def _explain(error: Exception, file: str) -> str:
    if isinstance(error, PosewrightError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{Path(place.filename).name}, line {place.lineno}"
    return f"{file}: an unexpected {error!r} in {where}. Please report it, with this file."
