"""Read the scene objects that a stack uses, and notice when they or its keys change."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np
from bpy.types import Collection, Object

from ...bridge.scene import changes, paths, terrain
from ...bridge.scene.dependencies import movers
from ...bridge.system.fingerprint import Fingerprint
from ...core.errors import PosewrightError
from ...core.math import affine
from ...core.stack.recipe import Recipe
from ...core.steps.locomotion.settings import TravelSettings
from ...core.steps.pins import PIN_EASE
from ...core.steps.scene import HandPin, SceneInputs
from ...properties.stack_types import Stack
from ...properties.updates import suppress_updates
from ..marks.stored import Mark, mark_input, object_of, read_marks, write_marks
from ..matching.changes import add_library
from ..sequence.changes import Pair, add_clips, digest_of
from . import previous_state
from .keyed_settings import add_keyed_settings
from .part import base_of


@dataclass(frozen=True)
class Pin:
    """Holds the palm of the "L" or "R" hand at an object's origin, from frame `start` to `end`.

    The hand takes `ease` frames to get there before that, and to go back afterwards. With `side`
    "HIPS" it holds the point between the hip joints instead, and the feet stay where they are.

    With `reach`, the spine and then the knees bend for an object that the arm cannot reach.
    With `rotation`, the palm faces the object's -Z with the fingers along its Y, or the hips stand
    on its Z and face its -Y.
    """

    side: str
    object: Object
    start: int
    end: int
    ease: int = PIN_EASE
    reach: bool = True
    rotation: bool = False


_PIN_FIELDS = [each.name for each in fields(Pin)]


@dataclass(frozen=True)
class SceneRefs:
    """The objects that a stack points at."""

    path: Object | None = None
    look_at: Object | None = None
    ground: Object | Collection | None = None
    pins: tuple[Pin, ...] = ()
    marks: tuple[Mark, ...] = ()

    @classmethod
    def stored(cls, stack: Stack) -> "SceneRefs":
        """Read a stack's objects. Pins and marks that have no object yet are left out."""
        ground = stack.ground_object if stack.ground_type == "OBJECT" else stack.ground_collection
        pins = (Pin(*(getattr(p, name) for name in _PIN_FIELDS)) for p in stack.pins if p.object)
        return cls(stack.path, stack.look_at, ground, tuple(pins), read_marks(stack))

    def store(self, stack: Stack) -> None:
        ground = self.ground
        with suppress_updates():
            stack.path, stack.look_at = self.path, self.look_at
            stack.ground_type = "COLLECTION" if isinstance(ground, Collection) else "OBJECT"
            stack.ground_object = ground if isinstance(ground, Object) else None
            stack.ground_collection = ground if isinstance(ground, Collection) else None
            write_marks(stack, self.marks)
            stack.pins.clear()
            for pin in self.pins:
                item = stack.pins.add()
                for name in _PIN_FIELDS:
                    setattr(item, name, getattr(pin, name))

    def read(self, target: Object, recipe: Recipe) -> SceneInputs:
        """Sample the objects that the running steps need, refusing any that cannot be used."""
        path = self.path if recipe.reads("path") else None
        look_at = self.look_at if recipe.reads("look_at") else None
        ground = self.ground if recipe.reads("ground") else None
        marks = self.marks if recipe.reads("marks") else ()
        marked = [object_of(mark) for mark in marks]
        for each in filter(_is_deleted, (path, look_at, ground, *self.pinned_objects, *marked)):
            raise PosewrightError(f"'{each.name}' has been deleted. Pick another, or clear it.")
        held = [("pinned object", obj) for obj in self.pinned_objects]
        held += [("mark", obj) for obj in marked]
        for role, obj in (("path", path), ("look target", look_at), *held):
            if obj and target in movers(obj):
                raise PosewrightError(
                    f"The {role} '{obj.name}' moves with '{target.name}' itself. Pick another."
                )
        return SceneInputs(
            paths.read_path(path, recipe.settings(TravelSettings).frames) if path else None,
            paths.read_target(look_at) if look_at else None,
            terrain.read_terrain(ground, target) if ground else None,
            self._hand_pins(),
            [mark_input(mark) for mark in marks],
        )

    @property
    def pinned_objects(self) -> list[Object]:
        return list(dict.fromkeys(pin.object for pin in self.pins))

    @property
    def marked_objects(self) -> list[Object]:
        return list(dict.fromkeys(map(object_of, self.marks)))

    def _hand_pins(self) -> list[HandPin]:
        followed, hand_pins = {obj: paths.read_worlds(obj) for obj in self.pinned_objects}, []
        for pin in self.pins:
            (worlds, first), name = followed[pin.object], pin.object.name
            if pin.end < pin.start:
                raise PosewrightError(
                    f"The pin to '{name}' at frame {pin.start} ends before it starts. "
                    "Move its end later."
                )
            if pin.rotation and not np.linalg.det(worlds).all():
                raise PosewrightError(
                    f"'{name}' is scaled to zero, so it has no rotation for its pin. Give it a "
                    "scale, or switch off the pin's Rotation."
                )
            rotations = affine.rotation_of(worlds) if pin.rotation else None
            span = first, pin.start, pin.end, pin.ease
            hand_pins.append(HandPin(name, pin.side, worlds[:, :3, 3], *span, pin.reach, rotations))
        return hand_pins

    def objects(self, target: Object) -> tuple[list[Object], list[Object]]:
        """Return the objects whose motion matters, and those whose shape does."""
        followed = filter(
            None, (self.path, self.look_at, *self.pinned_objects, *self.marked_objects)
        )
        moving = [each for obj in followed for each in movers(obj)]
        return moving, terrain.ground_objects(self.ground, target) if self.ground else []


def _is_deleted(obj: object) -> bool:
    """Tell whether an object is in no collection, so that only the stack keeps it in the file."""
    return isinstance(obj, Object) and not obj.users_collection


def fingerprint(target: Object, stack: Stack, clips: Mapping[Pair, str] | None = None) -> str:
    """Hash the keyed settings and the objects, whose edits no property's callback reports."""
    digest = Fingerprint()
    add_keyed_settings(digest, target, stack)
    add_clips(digest, stack, clips)
    add_library(digest, stack)
    if base := base_of(stack):
        digest.add(digest_of(target, base))
    scene_refs = SceneRefs.stored(stack)
    moving, shaped = scene_refs.objects(target)
    for obj in moving:
        changes.add_motion(digest, obj)
    for obj in shaped:
        changes.add_shape(digest, obj)
    if moving or shaped:
        picked = stack.path, stack.look_at, stack.ground_object, *scene_refs.pinned_objects
        digest.add(list(map(_is_deleted, (*picked, *scene_refs.marked_objects))))
        digest.add(previous_state.resting_world(target, stack).round(3) + 0.0)
    return str(digest)
