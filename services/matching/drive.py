"""Drive: steer a character live, and perhaps record that. It needs no window."""

from dataclasses import replace

import bpy
import numpy as np
from bpy.types import Object

from ...bridge.anim import sampling
from ...bridge.system.cache import Cache
from ...bridge.system.progress import progress_bar
from ...core.errors import PosewrightError
from ...core.limits import MOST_MADE_FRAMES
from ...core.matching.abilities import abilities_of
from ...core.matching.library import Library
from ...core.matching.live import Keys, LiveCharacter
from ...core.matching.live_poses import PoseTable
from ...core.math.vec import Array
from ...core.settings import LAST_FRAME
from ...core.stack.recipe import Recipe, with_settings
from ...core.stack.table import STEPS
from ...core.steps.context import StepContext
from ...properties.follow import is_following
from ...properties.matching_store import plays_matching
from ...properties.stack_types import Stack
from ..stack import result_action
from ..stack.bake import editable_stack
from ..stack.jobs import stored_matching_job
from ..stack.report import Report
from ..stack.solve import Character
from .drive_rig import LiveRig, SceneMemory, found, shown_place
from .drive_take import Recording, bake_recording
from .library import read_library
from .requests import MOVE_STEPS

LONGEST_WAIT = 0.25  # seconds: more is not caught up on, so that a stall is no leap
_tables: Cache[PoseTable] = Cache(1)


def why_not(stack: Stack) -> str | None:
    """Return what keeps a stack's character from being driven, or None."""
    target = stack.id_data
    if not len(stack.matching.sources):
        return "Add clips to the library first"
    if is_following(target):
        return f"'{target.name}' follows a source. Stop following first"
    if target.data.pose_position == "REST":
        return f"'{target.name}' shows its Rest Position. Switch to Pose Position first"
    return None


class Drive:
    """One spell of driving, which starts where the character is shown.

    Call `step` as time passes, and then `finish` or `cancel`. Until then only the rig's pose is
    changed, and while recording the frame. `live` has the capsule and the clip that plays,
    and `frames` counts those that have been played.
    """

    def __init__(self, target: Object) -> None:
        """Read the library and show the character standing, or raise with nothing changed."""
        stack, scene = editable_stack(target), bpy.context.scene
        assert scene is not None
        if reason := why_not(stack):
            raise PosewrightError(f"{reason}.")
        result_action.require_place(target, stack)
        bpy.context.view_layer.update()
        job = stored_matching_job(target, stack)
        assert job.matching is not None
        setup, refs = job.matching.setup, replace(job.scene_refs, path=None, pins=(), marks=())
        recipe = (
            job.recipe if plays_matching(stack) else _as_new_shot(job.recipe, bool(refs.ground))
        )
        inputs = refs.read(target, with_settings(recipe, {"orientation": True}))
        character = Character.read(target, stack, recipe)
        read = read_library(target, stack, setup, character.rig, recipe)
        table = _table_of(read.library)

        context = StepContext(list(recipe.steps.values()), {}, 0, inputs, recipe.spine)
        settings = setup.capsule, setup.settings.responsiveness
        place = shown_place(target, table.motion.body)
        self.live = LiveCharacter(read.library, table, context, *settings, *place)
        self.fps, self.warnings, self.frames = sampling.scene_fps(), read.warnings, 0
        self.recording: Recording | None = None
        self._uid, self._scene, self._name = target.session_uid, scene.session_uid, target.name
        self._look_at, self._owed = inputs.look_at, 0.0
        self._rig = LiveRig(character, table.motion)
        self._memory: SceneMemory | None = SceneMemory(scene, target, self._rig.switches)
        self._rig.show(target, self.live.pose)

    @classmethod
    def start(cls, target: Object, record: bool = False) -> "Drive":
        """Start to drive, and perhaps to record."""
        drive = cls(target)
        if record:
            drive.record()
        return drive

    @property
    def is_full(self) -> bool:
        """Whether the recording is as long as a shot can be. Further steps do nothing."""
        take = self.recording
        return bool(take and (len(take.states) >= MOST_MADE_FRAMES or take.end >= LAST_FRAME))

    def record(self) -> None:
        """Record from the scene's current frame on, unless that has begun."""
        if self.recording is None:
            self.recording = Recording(bpy.context.scene.frame_current, [self.live.capsule])

    def step(self, keys: Keys, dt: float | None = None) -> int:
        """Let `dt` seconds pass, or one frame, and return how many whole frames that has played.

        If the character is gone, this cancels and raises.
        """
        target, frames = self._target(), 0
        self._owed += 1.0 if dt is None else min(dt * self.fps, max(LONGEST_WAIT * self.fps, 1.0))
        while self._owed > 1 - 1e-6 and not self.is_full:
            self._owed, frames = self._owed - 1, frames + 1
            self.live.step(keys, 1 / self.fps, self._looked_at())
            if self.recording:
                self.recording.states.append(self.live.capsule)
                self.recording.strafed |= keys.strafe
        self.frames += frames
        if frames and self.recording:
            bpy.context.scene.frame_set(self.recording.end)
        if frames:
            self._rig.show(target, self.live.pose)
        return frames

    def finish(self) -> Report | None:
        """Put the scene back, and bake the recording if there is one."""
        target = self._target()
        self.cancel()
        return bake_recording(target, self.recording, self.live.size) if self.recording else None

    def cancel(self) -> None:
        """Put the scene back as it was. It may be called again, or after a file is loaded."""
        memory, self._memory = self._memory, None
        if memory:
            memory.restore()

    def _target(self) -> Object:
        if self._memory is None:
            raise PosewrightError("Drive has ended. Start it again.")
        scene = bpy.context.scene
        target: Object | None = found(scene.objects, self._uid)
        if scene.session_uid != self._scene or target is None or not self._rig.fits(target):
            self.cancel()
            raise PosewrightError(
                f"Drive has stopped, as '{self._name}' was deleted, edited or left in another "
                "scene. Select a character, and drive again."
            )
        return target

    def _looked_at(self) -> Array | None:
        if (target := self._look_at) is None:
            return None
        frame = self.recording.end + 1 if self.recording else bpy.context.scene.frame_current
        point: Array = target.points[
            np.clip(frame - (target.start or 0), 0, len(target.points) - 1)
        ]
        return point


def _as_new_shot(recipe: Recipe, has_ground: bool) -> Recipe:
    """Switch on the steps that the first bake will, so that both use the same library."""
    steps = (*MOVE_STEPS, *["slope"] * has_ground)
    return with_settings(recipe, {STEPS[step].switch: True for step in steps})


def _table_of(library: Library) -> PoseTable:
    def make() -> PoseTable:
        abilities_of(library)  # which refuses one that cannot travel
        with progress_bar() as progress:
            return PoseTable(library, progress)

    return _tables.get(id(library), make)  # the table keeps that id in use
