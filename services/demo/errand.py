"""A character that motion matching directs along a path, with three loops for a library."""

from dataclasses import replace

import numpy as np
from bpy.types import Action, Object

from ...bridge.anim import actions, pose_state
from ...bridge.scene import builders
from ...properties.matching_store import LibrarySource, Setup
from ..matching.requests import recipe_for
from ..stack.bake import bake
from ..stack.jobs import matching_job
from ..stack.scene_inputs import SceneRefs
from .character import build_character
from .figure import ACTOR, Figure, make_figure
from .gaits import make_gaits

COURIER = replace(ACTOR, name="Courier", root=True, colour=(0.45, 0.16, 0.55))
WAY = np.array([[0, 0, 0], [0, -1.6, 0], [-0.35, -2.5, 0], [-1.3, -2.85, 0], [-12, -2.85, 0]])
# Frames, and the speed as a multiple of the walk's: a walk round the corner, a stop, and a run.
SPEEDS = {1: 1.0, 104: 1.0, 118: 0.0, 178: 0.0, 192: 1.0, 216: 1.0, 240: 2.7}


def key_gaits(rig: Object, figure: Figure) -> list[Action]:
    """Key the idle, the walk and the run as actions of a rig at the origin, and assign none."""
    keyed = [builders.key_clip(rig, c, f"Loop {name}") for name, c in make_gaits(figure).items()]
    actions.assign(rig, None)
    pose_state.clear_pose(rig)
    return keyed


def build_errand(start: tuple[float, float, float]) -> Object:
    """Add the courier and its route from `start`, match its loops to that, and return its rig."""
    figure = make_figure(COURIER)
    rig = build_character(figure)
    setup = Setup([LibrarySource("", rig, each) for each in key_gaits(rig, figure)])
    route = builders.build_path("Route", WAY)
    rig.location = route.location = start
    refs = SceneRefs(route)
    recipe = recipe_for(None, {"speed_scale": SPEEDS}, refs)
    bake(rig, matching_job(rig, setup, recipe, scene_refs=refs, given=True))
    return rig
