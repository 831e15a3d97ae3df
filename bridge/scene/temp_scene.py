"""Evaluate objects away from the user's scene."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy
from bpy.types import Object


@contextmanager
def overridden(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Set an attribute for the length of the block."""
    before = getattr(owner, name)
    if before != value:
        setattr(owner, name, value)
    try:
        yield
    finally:
        if before != value:
            setattr(owner, name, before)


@contextmanager
def staged(objects: Iterable[Object]) -> Iterator[Any]:
    """Give a temporary scene of these objects alone, even if they are hidden.

    Changing its frame neither moves the user's frame nor evaluates the user's meshes.
    """
    with ExitStack() as undo:
        scene, real = bpy.data.scenes.new("Posewright sampling"), bpy.context.scene
        undo.callback(bpy.data.scenes.remove, scene)
        scene.render.fps, scene.render.fps_base = real.render.fps, real.render.fps_base
        scene.frame_current = real.frame_current
        for obj in objects:
            scene.collection.objects.link(obj)
            undo.enter_context(overridden(obj, "hide_viewport", False))
        yield scene
