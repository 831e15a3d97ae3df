"""A batch for a character in the open file.

Workers get a copy of the file. So the window stays alive, and no importer touches the user's data.
"""

import re
import uuid
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Action, Object

from ...bridge.anim import actions, takes
from ...bridge.anim.sampling import scene_fps
from ...bridge.io import file_export
from ...bridge.rig import armature
from ...bridge.scene.temp_scene import overridden
from ...bridge.system.disk import scratch_folder
from ...core.errors import PosewrightError
from ...core.export.settings import ExportSettings
from ...properties import declared
from ...properties.export import export_of
from ...properties.stack_types import Stack
from ..export.originals import original_of
from ..selection import actions_for
from ..stack.bake import editable_stack
from .discovery import Source, absolute, find_clips
from .names import file_name
from .options import Options
from .plan import Layout
from .pools import LocalPool
from .run import Run

_SESSION = uuid.uuid4().hex  # with its session_uid, this tells a character in an unsaved file


@dataclass(frozen=True)
class BatchOutcome:
    """How a batch ended, for the panel and the Info editor."""

    summary: str
    share: float  # of the clips that were finished
    errors: list[str]
    warnings: list[str]
    added: int  # actions in the open file
    page: Path | None
    backups: int = 0  # files that were in the way


def lacks(stack: Stack, chosen: Any) -> str | None:
    """Say why a batch cannot start with the panel's `chosen` settings, or return None."""
    if chosen.clips == "ACTIONS" and stack.source is None:
        return "Pick a source armature first"
    if chosen.clips == "FOLDER" and not chosen.folder:
        return "Pick a folder of clips first"
    if chosen.results != "ACTIONS" and not chosen.output:
        return "Pick an output folder first"
    if chosen.results == "ONE_FILE" and not file_export.holds_several(f".{chosen.format}"):
        return f"A {chosen.format} file holds one clip. Pick another format"
    return None


class SceneBatch:
    """A batch that runs from the sidebar, with the panel's `chosen` settings.

    It holds no Blender data, since the user may undo or delete things meanwhile.
    """

    def __init__(self, target: Object, chosen: Any) -> None:
        stack = editable_stack(target)
        if reason := lacks(stack, chosen):
            raise PosewrightError(f"{reason}.")
        self._target, self._here = (target.session_uid, target.name), chosen.results == "ACTIONS"
        source = stack.source if chosen.clips == "ACTIONS" else None
        wanted = _actions_of(source, target) if source else []
        with ExitStack() as undo:
            scratch = undo.enter_context(scratch_folder())
            self._copy = scratch / (Path(bpy.data.filepath).name or "Untitled.blend")
            self._copy = self._copy.with_suffix(".blend")
            layout = Layout(scratch, takes.SUFFIX) if self._here else _layout(chosen, target)
            own = [Path(bpy.data.filepath)] if bpy.data.is_saved else []
            folder = None if source else _path(chosen.folder)

            def find(written: set[Path]) -> list[Source]:
                if folder is None:
                    return [Source(self._copy, file_name(each.name), each.name) for each in wanted]
                return find_clips([folder], None, layout.output, {*own, layout.output, *written})

            with ExitStack() as kept:
                for action in wanted:  # one that nothing uses would not be saved
                    kept.enter_context(overridden(action, "use_fake_user", True))
                file_export.save_session(self._copy)
            export, original = declared.read(ExportSettings, export_of(target)), original_of(target)
            options = Options(
                source_armature=source.name if source else None,
                armature=target.name,
                settings=asdict(file_export.fitted(export, layout.kind)),
                stored=True,
                original=str(original) if original else None,
            )
            pool = partial(LocalPool, chosen.jobs)
            known = {self._copy: [*map(str, own), f"{_SESSION}:{target.session_uid}"]}
            self.run = Run(
                find, [self._copy], layout, options, pool, originals=own, stand_ins=known
            )
            self._undo = undo.pop_all()
        self._errors: list[str] = []

    def advance(self, wait: float = 0.0) -> bool:
        """Collect what has finished, waiting `wait` seconds, and tell whether the batch is over."""
        try:
            self.run.poll(wait)
        except PosewrightError as error:
            self._errors.append(str(error))
            return True
        return self.run.over

    def end(self, keep: bool = True) -> BatchOutcome:
        """Stop the workers. With `keep`, results for the open file are added to it as actions."""
        with self._undo:
            report = self.run.close()
            added = self._add_actions() if keep and self._here else 0
        errors = self._errors + [str(clip.error) for clip in report.failed]
        errors = [each.replace(str(self._copy), self._copy.name) for each in errors]
        backups = set(report.warnings) - self.run.notes.keys()
        warnings = report.warnings + [
            f"{clip.name}: {each}"
            for clip in report.clips
            for each in clip.warnings
            if each not in backups
        ]
        page = report.html if report.clips and not self._here else None
        share = self.run.finished / max(len(self.run.tasks), 1)
        return BatchOutcome(report.summary(), share, errors, warnings, added, page, len(backups))

    def _add_actions(self) -> int:
        uid, name = self._target
        rigs = [obj for obj in bpy.data.objects if obj.type == "ARMATURE"]
        target = next((obj for obj in rigs if obj.session_uid == uid), None)
        if target is None:
            self._errors.append(f"'{name}' has been deleted, so no actions were added.")
            return 0
        added = 0
        for clip, title in self.run.titles(self._copy):
            try:
                take = takes.load(Path(str(clip.output))).at_rate(scene_fps(), title, target)
            except PosewrightError as error:
                self._errors.append(str(error))
                continue
            take.as_action(f"{title} on {target.name}", target)
            added += 1
        return added


def _actions_of(source: Object, target: Object) -> list[Action]:
    """List the source's actions, without held poses or the target's own, which may share bones."""
    armature.require_armature(source, "source")
    result = re.compile(rf" on {re.escape(target.name)}(\.\d+)?$")

    def is_the_sources(action: Action) -> bool:
        fits = [actions.bones_keyed(actions.curves(action, r), r) for r in (source, target)]
        return fits[0] >= fits[1] and not result.search(action.name)

    if found := [a for a in actions_for(source) if is_the_sources(a) and actions.moves(a, source)]:
        return found
    raise PosewrightError(f"No action moves the bones of '{source.name}'. Pick another source.")


def _layout(chosen: Any, target: Object) -> Layout:
    folder, suffix = _path(chosen.output), f".{chosen.format.lower()}"
    if chosen.results == "FILES":
        return Layout(folder, suffix)
    return Layout.of(folder / f"{file_name(target.name)}{suffix}", None)


def _path(text: str) -> Path:
    if text.startswith("//") and not bpy.data.filepath:
        raise PosewrightError(f"'{text}' starts at the .blend, which is not saved. Save it first.")
    return absolute(Path(bpy.path.abspath(text)))
