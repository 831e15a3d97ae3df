"""Render four motions on a stout figure, with Body Contact off and on.

uv run --no-sync python scripts/picture_body_contact.py docs/images/body-contact.png
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import posewright
from posewright import api
from posewright.bridge.io import file_import
from posewright.bridge.render.contact_sheet import render_contact_sheet
from posewright.bridge.scene import builders
from posewright.services.demo import floor_work
from posewright.services.demo.character import build_character
from posewright.services.demo.figure import ACTOR, STOUT, make_figure
from posewright.services.demo.walk import make_walk


def main() -> None:
    posewright.register()
    file_import.clear_session()
    actor = make_figure(ACTOR)
    poses = floor_work.hand_on_head, floor_work.on_hands, floor_work.lying
    clips = [make_walk(actor, cycles=2), *(floor_work.make_move(actor, p(actor)) for p in poses)]
    # Each move is played back again, so that one clip holds them all without a jump.
    clips[1:] = [clip.take(np.r_[: len(clip), len(clip) - 1 : -1 : -1]) for clip in clips[1:]]
    arrays = (np.concatenate([getattr(c, n) for c in clips]) for n in ("rotations", "positions"))
    source = build_character(actor)
    builders.key_clip(
        source, replace(clips[0], rotations=next(arrays), positions=next(arrays)), "A"
    )
    ends = np.cumsum([len(clip) for clip in clips])
    frames = [14, *((ends[:-1] + ends[1:]) // 2).tolist()]
    rigs = []
    for on in (False, True):
        name = f"Body Contact {'on' if on else 'off'}"
        rigs.append(build_character(make_figure(replace(STOUT, name=name))))
        api.retarget(source, rigs[-1], body_contact=on, mirror=True)  # the near hand is raised
    render_contact_sheet(rigs, frames, Path(sys.argv[1]).absolute())
    os._exit(0)  # bpy can hang while it shuts down


if __name__ == "__main__":
    main()
