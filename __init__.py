"""Posewright: character animation tools for Blender.

Public: `register`, `unregister` and the names in `posewright.api.__all__`.
Nothing here imports bpy until it is called, so `posewright.core` works without Blender.
"""

__version__ = "0.1.0"


def register() -> None:
    """Add Posewright's properties, operators, panels and command to Blender."""
    from . import registration

    registration.register()


def unregister() -> None:
    from . import registration

    registration.unregister()
