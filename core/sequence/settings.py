"""How one clip of a sequence plays, and how it joins its neighbours."""

from dataclasses import dataclass

from ..settings import LAST_FRAME, Checked, setting

_FRAMES = (-LAST_FRAME, LAST_FRAME)


@dataclass(frozen=True)
class ClipSettings(Checked):
    """A clip of a sequence.

    Frame numbers are those of the clip's own action. In the sidebar, Start, End, Enter, Leave and
    Blend count only while they are ticked. In a script, giving the value is enough.
    """

    use_start: bool = setting(False, "Trim Start", "Leave out the clip's first frames")
    start: int = setting(1, "Start", "The first frame of the clip that may be used", *_FRAMES)
    use_end: bool = setting(False, "Trim End", "Leave out the clip's last frames")
    end: int = setting(1, "End", "The last frame of the clip that may be used", *_FRAMES)
    repeats: int = setting(1, "Repeats", "How many times the clip plays", 1, 1000)
    speed: float = setting(
        1.0,
        "Speed",
        "How fast the clip plays. At 2 it is twice as fast, and at 0.5 half as fast",
        0.1,
        10,
    )
    mirror: bool = setting(False, "Mirror", "Swap the clip's left and right")
    use_enter: bool = setting(
        False, "Set Enter", "Type the frame of the join, instead of having it found"
    )
    enter: int = setting(
        1, "Enter", "The frame of this clip on which it takes over from the previous clip", *_FRAMES
    )
    use_leave: bool = setting(
        False, "Set Leave", "Type the frame of the join, instead of having it found"
    )
    leave: int = setting(
        1, "Leave", "The frame of this clip on which it hands over to the next clip", *_FRAMES
    )
    use_blend: bool = setting(
        False, "Set Blend", "Type the length of the blend, instead of having it found"
    )
    blend: float = setting(
        0.4, "Blend", "How many seconds the previous clip takes to blend into this clip", 0, 5
    )
