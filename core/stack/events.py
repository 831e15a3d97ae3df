"""What a game needs to know of a motion besides its keys."""

from ..analysis.contacts import to_contacts
from ..export.animation import Events
from ..ik.motion import Motion
from ..rig.stance import loop_of


def events_of(motion: Motion) -> Events:
    """Return a motion's foot contacts, and whether its end leads back into its start."""
    loops = motion.time_filter.period is not None and loop_of(motion.body, motion.clip) is not None
    return Events(to_contacts(motion.foot_contacts, motion.clip.start), loops)
