"""The settings of Time, declared as in core/settings.py."""

from dataclasses import dataclass

from ...settings import LAST_FRAME, LAST_LOD, Checked, last_lod, setting

CURVE = "time_curve"  # it counts only while it is keyed
RATES = (0.02, 20.0)  # the least and the most
_FRAMES = (-LAST_FRAME, LAST_FRAME)


@dataclass(frozen=True)
class TimeSettings(Checked):
    """Time.

    In a script or a command, giving `trim_start` or `trim_end` also switches that trim on.
    `time_curve` takes a set of keys, and not a single value.
    """

    time: bool = setting(False, "Time", "Trim, retime, reverse, mirror or loop the motion")
    time_lod: int = last_lod(LAST_LOD)
    use_trim_start: bool = setting(False, "Trim Start", "Leave out the source's first frames")
    trim_start: int = setting(1, "Start", "The first frame of the source to use", *_FRAMES)
    use_trim_end: bool = setting(False, "Trim End", "Leave out the source's last frames")
    trim_end: int = setting(250, "End", "The last frame of the source to use", *_FRAMES)
    rate: float = setting(
        1.0,
        "Rate",
        "How fast the motion plays. At 2 it is twice as fast, and at 0.5 half as fast",
        *RATES,
    )
    reverse: bool = setting(False, "Reverse", "Play the motion from its end to its start")
    mirror: bool = setting(False, "Mirror", "Swap the motion's left and right")
    loop: bool = setting(
        False,
        "Make Loop",
        "Keep only the stretch of the motion that repeats best, and blend its ends so that it "
        "loops",
    )
    shortest_loop: float = setting(
        0.3, "Min Seconds", "The shortest loop that Make Loop may choose, in seconds", 0.1, 60
    )
    time_curve: float = setting(
        1.0,
        "Frame",
        "The frame of the source to show. While this has keys, Rate and Reverse have no effect",
        *_FRAMES,
        keyable=True,
    )
    keep_start: bool = setting(
        False,
        "Keep Start",
        "Start a trimmed, reversed or looped motion where the whole source starts, facing the "
        "same way",
    )
    retime_shape_keys: bool = setting(
        True,
        "Retime Shape Keys",
        "Retime a copy of the character's shape key animation with the motion",
    )
