"""What a game needs to know of a motion besides its keys."""

import re

import numpy as np

from ..analysis.contacts import to_contacts
from ..export.animation import Events
from ..ik.motion import Motion
from ..math import vec
from ..rig.stance import loop_of

# A blow or a jump also ends in the pose that it starts from, but has a burst of speed between.
EVEN_PACE = 2.0  # the joints' top speed over their mean, up to which a motion has no burst
IDLE_RANGE = 0.3  # leg lengths; a body that stays this near its first pose is idling
IDLE_PACE = 5.0  # and may be less even, as a glance is quick beside its breathing
_NAMED_LOOP = re.compile(r"loop|cycle", re.IGNORECASE)


def events_of(motion: Motion, name: str, made_loop: bool = False) -> Events:
    """Return the foot contacts of the clip of this name, and whether it is meant to repeat."""
    closed = motion.time_filter.period is not None and loop_of(motion.body, motion.clip) is not None
    loops = closed and (made_loop or bool(_NAMED_LOOP.search(name)) or _is_cycle(motion))
    return Events(to_contacts(motion.foot_contacts, motion.clip.start), loops)


def _is_cycle(motion: Motion) -> bool:
    """Tell a gait, an idle or a steady motion from a single act."""
    joints = motion.clip.positions[:, list(motion.body.roles.values())]
    joints = (joints - joints.mean(axis=1, keepdims=True) * vec.FLAT) / motion.body.leg_length()
    speeds = vec.norm(np.diff(joints, axis=0)).mean(axis=1)
    pace = IDLE_PACE if vec.norm(joints - joints[0]).max() < IDLE_RANGE else EVEN_PACE
    return bool(motion.ground_velocity.any() or speeds.max() <= pace * speeds.mean() + vec.TINY)
