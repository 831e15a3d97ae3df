"""A worker process: it holds one rig, and puts each clip that it is sent on it."""

import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import bpy
import numpy as np
from bpy.types import Action, Object

from ... import __version__
from ...bridge.anim import actions, markers, pose_state, sampling, takes
from ...bridge.anim.extras import FACE_OF, read_extras
from ...bridge.export.exporter import Exporter
from ...bridge.export.shots import Shot, action_shot
from ...bridge.io import file_export, file_import
from ...bridge.rig.skinning import shape_keys_of
from ...bridge.scene.temp_scene import overridden
from ...bridge.system import answering, disk
from ...bridge.system.messages import Done, Fatal, Reply, Request
from ...core.anim.clip import Clip
from ...core.errors import PosewrightError
from ...core.export.animation import Events
from ...core.export.settings import ExportSettings
from ...core.stack.extras import Extras
from ...core.stack.recipe import Recipe
from ...properties import recipe as stored
from ...properties.stack import stack_of
from .. import files, selection
from ..clip_import import rate_warnings
from ..export import originals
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
from .plan import clip_names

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
_Read = tuple[Clip, Extras]


class RigSession:
    """A worker's Blender session with the rig loaded. Every clip leaves it as it was."""

    def __init__(self, file: Path, options: Options, tag: str) -> None:
        self.file, self.options, self.tag = file, options, tag
        self.spent = False  # it must be loaded anew
        character = files.open_character(file, options.armature, options.fps)
        self.rig, self.warnings = character.rig, character.warnings
        with selection.blaming(file):
            editable_stack(self.rig)
            self._home = originals.resting_place(self.rig)
        self._exporters: dict[ExportSettings, Exporter] = {}
        if options.stored:
            self._original = Path(options.original) if options.original else None
            self.recipe, self.scene_refs = self._stored()
        else:
            files.prepare(self.rig, imported=file.suffix.lower() != ".blend")
            self._original = originals.original_of(self.rig)
            ground = files.find_ground(Path(options.ground), file) if options.ground else None
            self.scene_refs = SceneRefs(ground=ground)
            self.recipe, self.scene_refs = self._given(options)
        placed = self._home is None or file.suffix.lower() != ".blend"
        if placed and not sampling.follows_others(self.rig):
            self._home = np.array(self.rig.matrix_world)  # from which every clip is retargeted
        with selection.blaming(file):
            self.stick_figure = picture.StickFigure(self.rig, self.recipe)
            self.scene_refs.read(self.rig, self.recipe)

    def _given(self, options: Options) -> tuple[Recipe, SceneRefs]:
        """Return the recipe and scene objects that these options ask for."""
        with selection.blaming(self.file):
            path, look_at = (
                selection.pick_object(name) if name else None
                for name in (options.path, options.look_at)
            )
        return options.recipe(), replace(self.scene_refs, path=path, look_at=look_at)

    def _export(self, path: Path, shots: list[Shot] | None, settings: ExportSettings) -> list[str]:
        """Write these shots, or what the rig plays, and return warnings about the character."""
        if path.suffix.lower() == ".blend":
            file_export.save_session(path)
            return []
        if settings not in self._exporters:
            made = Exporter(self.rig, path.suffix, settings, self._original, self._home)
            self._exporters[settings] = made
        self._exporters[settings].write(path, shots or [file_export.scene_shot(self.rig)])
        return self._exporters[settings].warnings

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
        clips, fps, read = self._read(file, task["action"], output)
        results = []
        for title, path, clip in clips:
            picked = options.patterns_for(clip_names(task["name"], file, title))
            own = options.overridden(picked)
            job = (self._write, clip, title, path, own if picked else None)
            result = clip if isinstance(clip, dict) else _caught(file, *job)
            warnings = [*read, *rate_warnings(file, fps, own.fps), *self.warnings]
            result["warnings"] = [*warnings, *result.get("warnings", ())]
            results.append({"action": title, "named": len(clips) > 1, "overrides": picked} | result)
        return results

    def _read(
        self, file: Path, asked: str | None, output: Path
    ) -> tuple[list[tuple[str, Path, _Read | ClipResult]], float, list[str]]:
        """Read a file's clips, its rate and warnings.

        Each clip comes with its title and its output, or has an error in place of its motion.
        """
        options = self.options
        if file.suffix.lower() == ".bvh" and not (asked or options.source_armature):
            clip, warnings = file_import.read_bvh(file)  # which needs no armature to be built
            return [(printable(file.stem), output, (clip, Extras()))], clip.fps, warnings
        with self._visiting(file) as added, selection.blaming(file):
            rigs = [obj for obj in selection.armatures() if obj in added.objects]
            source = selection.pick_armature(options.source_armature, animated=True, among=rigs)
            chosen = selection.pick_action(source, asked, added.actions)
            several = selection.actions_for(source, added.actions) if options.all_actions else []
            wanted: list[tuple[Action | None, str, Path]] = []
            if len(several) > 1:
                names = Names()
                for action in several:
                    title = action.name.removeprefix(f"{source.name}|")
                    name = names.claim(file_name(title)) + output.suffix
                    wanted.append((action, title, output.with_suffix("") / name))
            else:
                title = files.clip_name(file, source, chosen, asked, added.warnings, added.actions)
                wanted.append((chosen, printable(title), output))
            read = partial(_caught, file, _read_motion, source)
            clips = [(title, path, read(action, added.fps)) for action, title, path in wanted]
        return clips, added.fps, added.warnings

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
        with disk.named_as(draft, output):
            shots = [replace(action_shot(self.rig, each, fps), name=each.name) for each in made]
            notes = self._export(draft, shots, replace(self.options.export, repeats="AUTO"))
        written = _written(draft, output)
        return [
            {"action": action.name, "fps": fps, "notes": notes, **written, **_events(action)}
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

    def _write(self, read: _Read, name: str, output: Path, own: Options | None) -> ClipResult:
        """Retarget and write one clip, with its `own` options if overrides have changed them."""
        rig, draft, notes = self.rig, disk.draft_beside(output, self.tag), []
        clip, extras = read
        recipe, scene_refs = self._given(own) if own else (self.recipe, self.scene_refs)
        with self._restored() as undo, disk.named_as(draft, output):
            if output.suffix != ".blend" and (namesake := bpy.data.actions.get((name, None))):
                undo.enter_context(overridden(namesake, "name", "~"))  # it is not written
            file_import.set_fps(recipe.fps or clip.fps)
            job = Job(name, recipe, clip, scene_refs=scene_refs, given=True, extras=extras)
            report = bake(rig, job)
            action, figures = apply_stack(rig), report.as_dict()
            files.set_timing(report.fps, report.frame_start, report.frame_end)
            export = (own or self.options).export
            events = export.applied_to(markers.read_events(action) or Events())
            markers.write_events(action, events, report.frame_start)
            drawing = self.stick_figure.strip(report.frame_start, report.frame_end)
            if output.suffix == takes.SUFFIX:
                frames = report.frame_end - report.frame_start + 1
                takes.save(draft, action, rig, report.frame_start, frames, report.fps)
                if any(each.get(FACE_OF) == action for each in bpy.data.actions) and extras.shapes:
                    figures["warnings"].append(
                        "One file for all clips has no shape key animation. Write one for each."
                    )
            else:
                notes = self._export(draft, None, export)
            described = _events(action)
        return {key: figures[key] for key in (*_FIGURES, "action", "warnings")} | {
            **_written(draft, output),
            **described,
            "picture": drawing,
            "notes": notes,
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
                for block in getattr(animated, "key_blocks", ()):
                    undo.callback(setattr, block, "value", block.value)
                if animated == rig or animated.animation_data:
                    undo.callback(actions.assign, animated, *actions.assigned(animated))
                else:
                    undo.callback(animated.animation_data_clear)
            try:
                yield undo
            finally:
                if stack_of(rig).result is not None:
                    apply_stack(rig)
                bpy.data.batch_remove(list(set(bpy.data.actions) - had))


def _read_motion(source: Object, action: Action | None, fps: float) -> _Read:
    return files.read_clip(source, action, fps), read_extras(source, action)


def _written(draft: Path, output: Path) -> ClipResult:
    return {"output": str(output), "draft": str(draft), "digest": disk.digest(draft)}


def _events(action: Action) -> ClipResult:
    events = markers.read_events(action) or Events()
    return {"loop": events.loops, "contacts": list(map(asdict, events.contacts))}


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
