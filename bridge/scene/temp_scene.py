"""Evaluate objects away from the user's scene."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy
from bpy.types import Object


@contextmanager
def overridden(owner: Any, name: str, value: Any) -> Iterator[None]:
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
    """A scene of these objects alone, even if hidden. The user's frame and meshes are left be."""
    with ExitStack() as undo:
        scene, real = bpy.data.scenes.new("Posewright sampling"), bpy.context.scene
        undo.callback(bpy.data.scenes.remove, scene)
        scene.render.fps, scene.render.fps_base = real.render.fps, real.render.fps_base
        scene.frame_current = real.frame_current
        for obj in objects:
            scene.collection.objects.link(obj)
            undo.enter_context(overridden(obj, "hide_viewport", False))
        yield scene
