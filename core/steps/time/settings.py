"""The settings of Time, declared as in core/settings.py."""

from dataclasses import dataclass

from ...settings import LAST_FRAME, LAST_LOD, Checked, last_lod, setting

CURVE = "time_curve"  # it counts only while it is keyed
RATES = (0.02, 20.0)  # the least and the most
_FRAMES = (-LAST_FRAME, LAST_FRAME)


@dataclass(frozen=True)
class TimeSettings(Checked):
    """Time.

    Giving `trim_start` or `trim_end` switches it on. `time_curve` takes keys, and no single value.
    """

    time: bool = setting(False, "Time", "Trim, retime, reverse, mirror or loop the motion")
    time_lod: int = last_lod(LAST_LOD)
    use_trim_start: bool = setting(False, "Trim Start", "Leave out the source's first frames")
    trim_start: int = setting(1, "Start", "The first frame of the source to use", *_FRAMES)
    use_trim_end: bool = setting(False, "Trim End", "Leave out the source's last frames")
    trim_end: int = setting(250, "End", "The last frame of the source to use", *_FRAMES)
    rate: float = setting(1.0, "Rate", "A multiple of the speed at which the source plays", *RATES)
    reverse: bool = setting(False, "Reverse", "Play the motion from its end to its start")
    mirror: bool = setting(False, "Mirror", "Swap the motion's left and right")
    loop: bool = setting(
        False, "Make Loop", "Cut out the cycle that repeats best, and close it in pose and speed"
    )
    shortest_loop: float = setting(
        0.3, "Min Seconds", "The shortest cycle that Make Loop may cut, in seconds", 0.1, 60
    )
    time_curve: float = setting(
        1.0,
        "Frame",
        "The frame of the source to show. Its keys take the place of the rate and of reverse",
        *_FRAMES,
        keyable=True,
    )
    keep_start: bool = setting(
        False, "Keep Start", "Begin where the whole source begins, and facing the same way"
    )
    retime_shape_keys: bool = setting(
        True,
        "Retime Shape Keys",
        "Retime a copy of the character's shape key animation with the motion",
    )
