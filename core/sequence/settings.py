"""How one clip of a sequence plays, and how it joins its neighbours."""

from dataclasses import dataclass

from ..settings import LAST_FRAME, Checked, setting

_FRAMES = (-LAST_FRAME, LAST_FRAME)


@dataclass(frozen=True)
class ClipSettings(Checked):
    """A clip of a sequence. Frames are its action's own, and count only with their `use_` on."""

    use_start: bool = setting(False, "Trim Start", "Leave out the clip's first frames")
    start: int = setting(1, "Start", "The first frame of the clip that may be used", *_FRAMES)
    use_end: bool = setting(False, "Trim End", "Leave out the clip's last frames")
    end: int = setting(1, "End", "The last frame of the clip that may be used", *_FRAMES)
    repeats: int = setting(1, "Repeats", "How many times the clip plays", 1, 1000)
    speed: float = setting(1.0, "Speed", "How fast the clip plays, in times its own rate", 0.1, 10)
    mirror: bool = setting(False, "Mirror", "Swap the clip's left and right")
    use_enter: bool = setting(False, "Set Enter", "Choose this frame, in place of the best found")
    enter: int = setting(
        1, "Enter", "The frame of the clip on which it takes over from the one before", *_FRAMES
    )
    use_leave: bool = setting(False, "Set Leave", "Choose this frame, in place of the best found")
    leave: int = setting(
        1, "Leave", "The frame of the clip on which it hands over to the next one", *_FRAMES
    )
    use_blend: bool = setting(False, "Set Blend", "Choose the time, in place of the one found")
    blend: float = setting(
        0.4, "Blend", "The seconds over which the clip before turns into this one", 0, 5
    )
