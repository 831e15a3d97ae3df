"""A character with a game's three loops as its library, and keys to drive it by."""

import numpy as np

from posewright.bridge.anim import actions
from posewright.bridge.scene import builders
from posewright.core.matching.live import Keys
from posewright.properties.matching_store import LibrarySource, write_sources
from posewright.services.demo.gaits import make_gaits
from support import ACTOR_FIGURE

AHEAD, LEFT = np.array([0.0, -1.0, 0.0]), np.array([1.0, 0.0, 0.0])
STAND, WALK, RUN = Keys(), Keys(AHEAD), Keys(AHEAD, run=True)


def give_library(rig, names=("Idle", "Walk", "Run"), **more):
    """`more` are further clips, each given as the name of the gait that it copies."""
    actor, gaits = builders.build_armature(ACTOR_FIGURE.skeleton), make_gaits(ACTOR_FIGURE)
    wanted = {name: name for name in names} | more
    made = [builders.key_clip(actor, gaits[gait], name) for name, gait in wanted.items()]
    actions.assign(actor, None)
    write_sources(rig.posewright, [LibrarySource("", actor, action) for action in made])
    return rig


def hold(drive, keys, seconds):
    """Step with these keys down, and return the names of the clips that played."""
    played = []
    for _ in range(round(seconds * drive.fps)):
        drive.step(keys)
        played.append(drive.live.clip_name)
    return played
