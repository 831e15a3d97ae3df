"""Render one picture's scene."""

from importlib import import_module

from ... import register
from ...bridge.io import file_import
from .stage import Stage


def render(module: str, name: str) -> None:
    register()
    file_import.clear_session()
    file_import.set_fps(30)
    scene = getattr(import_module(f"{__package__}.{module}"), name.replace("-", "_"))
    scene(stage := Stage(name))
    if not name.endswith("-gif"):  # which renders each of its frames itself
        stage.render()
