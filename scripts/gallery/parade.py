"""The README's animated picture."""

from dataclasses import replace

import bpy
import numpy as np

from ... import api
from ...bridge.scene import builders
from ...services.demo import land
from ...services.demo.walk import CYCLE
from .cast import BRUTE, LANKY, SPROUT, character, walker
from .stage import PURPLE, Stage

LOOP, PICTURES = 4 * CYCLE, 71  # frames of the scene and of the GIF, which plays 60 ms each
BOX = (-5.8, -1.15, 3.4, 3.1)
EDGE = -3.9  # on the page, between the clip and the hills


def demo_gif(stage: Stage) -> None:
    """Each character is shown again a loop later and earlier, so that the picture has no seam."""
    stage.tilt = 14
    source = walker(1, in_place=True)
    xs, ys = np.linspace(-6.5, 3, 77), np.linspace(-6, 7, 105)
    ground = builders.build_ground(
        "Hills", *land.grid(lambda x, y: land.hills(1.2 * y, 0.25 * x), xs, ys)
    )
    ground.data.shade_smooth()
    ends = {}
    for build, lane in ((LANKY, 1.6), (BRUTE, -0.4), (replace(SPROUT, colour=PURPLE), -2.4)):
        rig = character(build)
        api.retarget(source, rig)
        path = builders.build_path("Path", np.array([[lane, 5.4, 0], [lane, -4.6, 0]]))
        ends[rig] = api.warp(rig, path=path, ground=ground).frame_end
    stage.floors[0].location.z = -20  # out of the shadows' sight
    stage.at().add(ground.data).display.show_shadows = False
    stage.add_floor(EDGE, 3)  # the actor's floor hides the others as they come on
    stage.label("One walk cycle", (BOX[0] + EDGE) / 2, 2.85)
    stage.label("retargeted to three builds, and sent over hills", (EDGE + BOX[2]) / 2, 2.85)
    for number in range(PICTURES):
        frame, stage.shown = 1 + number * LOOP / PICTURES, []
        stage.at((BOX[0] + EDGE) / 2, -3 * np.cos(np.radians(stage.tilt)) - 0.1, 70)
        stage.place.translation.z = 3.002
        stage.pose(source, 1 + (frame - 1) % CYCLE)
        for rig, end in ends.items():
            stage.at().poses(rig, np.arange(frame, end, LOOP))
        stage.render(720, BOX, number)
        bpy.data.batch_remove([each.data for each in stage.shown])
