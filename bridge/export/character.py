"""What an export needs to know of an armature: where it rests, its body, and its motion."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from bpy.types import Object

from ...core.anim.clip import Clip
from ...core.errors import PosewrightError
from ...core.export.animation import Events
from ...core.export.nodes import size_of
from ...core.math import affine, quat
from ...core.math.vec import Array
from ...core.rig.body.creature import find_walker
from ...core.rig.body.model import Body
from ...core.stack.events import events_of
from ...core.stack.own_motion import own_motion
from ...core.stack.recipe import Recipe
from ..anim import sampling
from ..anim.sampling import Progress
from ..controls.rig_reader import read_body, read_rig
from ..rig import armature
from .playback import moves_object, play
from .shots import Shot

_LEG_OF_SIZE = 0.5  # for a skeleton that has no legs


@dataclass(frozen=True, eq=False)
class ExportedRig:
    """`home` is the armature's (4, 4) world matrix at rest, or None if its motion places it."""

    rig: Object
    home: Array | None
    warnings: list[str] = field(default_factory=list)

    def warn(self, *texts: str) -> None:
        self.warnings.extend(text for text in texts if text not in self.warnings)

    @cached_property
    def body(self) -> Body | None:
        with suppress(PosewrightError):
            return find_walker(Clip.at_rest(read_body(self.rig)))
        return None

    @cached_property
    def leg(self) -> float:
        """Return the length of a leg in the armature's own units."""
        if self.body:
            leg = self.body.leg_length()
        else:
            skeleton = armature.read_skeleton(self.rig, skin=False)
            leg = _LEG_OF_SIZE * np.ptp(np.vstack([skeleton.heads, skeleton.tails]), axis=0).max()
        return float(leg / size_of(np.array(self.rig.matrix_world)))

    @property
    def has_root(self) -> bool:
        """Tell whether a bone above the hips can carry the travel, or there are no hips."""
        return self.body is None or self.body.root is not None

    def home_for(self, shot: Shot) -> Array:
        """Return where the armature rests, or failing that where its motion starts."""
        if self.home is not None:
            return self.home
        start = replace(shot, last=shot.first)
        if shot.action and not moves_object(self.rig, shot.action):
            first = (sampling.frame_range(self.rig) or (shot.first,))[0]
            start = replace(shot, action=None, first=first, last=first)
        home: Array = play(self.rig, start, None).worlds[0, -1]
        return home

    def clip(self, shot: Shot, progress: Progress | None) -> Clip:
        """Read a shot on the armature's whole skeleton, which rests at home."""
        home = self.home_for(shot)
        skeleton = armature.read_skeleton(self.rig, home)
        worlds = play(self.rig, shot, home, progress=progress).worlds[:, :-1]
        rotations = quat.mul(affine.rotation_of(worlds), quat.inverse(skeleton.orientations))
        positions = np.asfortranarray(worlds[..., :3, 3])
        return Clip(skeleton, rotations, positions, shot.fps, shot.first)

    def body_clip(self, shot: Shot, progress: Progress | None) -> Clip:
        """Read a shot on the bones that make the body, which on a control rig are only some."""
        clip = self.clip(shot, progress)
        controls = read_rig(self.rig, clip.skeleton, self.home_for(shot))
        return controls.anatomy.clip(clip) if controls else clip

    def events(self, shot: Shot) -> Events:
        """Return a shot's contacts and whether it loops, finding those if it has no markers."""
        if shot.events is None and self.body and shot.last > shot.first:
            with suppress(PosewrightError):
                clip = replace(self.body_clip(shot, None), start=shot.first)
                return events_of(own_motion(clip, None, Recipe()), shot.name)
        return shot.events or Events()
