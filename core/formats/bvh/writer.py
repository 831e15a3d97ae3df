"""Write a clip as BVH text: Y-up, in scene units, with the rest pose as the zero pose."""

import io
import re

import numpy as np

from ...anim.clip import Clip
from ...anim.skeleton import Skeleton
from ...math import quat, vec
from ...math.vec import Array

_Y_UP = np.array([[1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [0.0, -1.0, 0.0]])
_MIN_TRANSLATION = 1e-5  # share of the skeleton's size; less is rounding, and gets no channels


def dumps(clip: Clip) -> str:
    """Return the clip as the text of a BVH file."""
    skeleton = clip.skeleton
    roots = skeleton.children[-1]
    names = _joint_names(skeleton)
    lines, columns = ["HIERARCHY"], []
    still = _MIN_TRANSLATION * float(np.ptp(skeleton.heads, axis=0).max())
    if len(roots) > 1:  # BVH has room for one root
        lines += [
            f"ROOT {names[-1]}",
            "{",
            "OFFSET 0 0 0",
            "CHANNELS 3 Xposition Yposition Zposition",
        ]
        columns.append(np.zeros((len(clip), 3)))

    root_depth = 1 if len(roots) > 1 else 0
    pending: list[tuple[int | None, int]] = [(root, root_depth) for root in reversed(roots)]
    while pending:
        bone, depth = pending.pop()
        pad = "\t" * depth
        if bone is None:
            lines.append(pad + "}")
            continue
        parent = skeleton.parents[bone]
        offset = skeleton.heads[bone] - (skeleton.heads[parent] if parent >= 0 else 0.0)
        channels = "3 Zrotation Xrotation Yrotation"
        translation = quat.unrotate(clip.parent_rotation(bone), clip.translation(bone))
        if parent < 0 or vec.norm(translation).max() > still:
            channels = "6 Xposition Yposition Zposition" + channels[1:]
            columns.append((offset + translation) @ _Y_UP.T)
            # Some readers add the OFFSET to these channels, and others use them in its place.
            if parent < 0 or 2 * len(skeleton.below(bone)) > len(skeleton):
                offset = np.zeros(3)
        local = quat.mul(quat.inverse(clip.parent_rotation(bone)), clip.rotations[:, bone])
        local[:, 1:] = local[:, 1:] @ _Y_UP.T
        columns.append(np.degrees(quat.to_continuous_euler(local, "YXZ"))[:, [2, 0, 1]])

        body = [f"OFFSET {_numbers(offset)}", f"CHANNELS {channels}"]
        if not skeleton.children[bone]:
            tip = _numbers(skeleton.tails[bone] - skeleton.heads[bone])
            body += ["End Site", "{", f"\tOFFSET {tip}", "}"]
        lines += [f"{pad}{'JOINT' if depth else 'ROOT'} {names[bone]}", pad + "{"]
        lines += [f"{pad}\t{line}" for line in body]
        pending += [(None, depth), *((child, depth + 1) for child in skeleton.children[bone][::-1])]

    if len(roots) > 1:
        lines.append("}")
    lines += ["MOTION", f"Frames: {len(clip)}", f"Frame Time: {1 / clip.fps:.8f}", ""]
    text = io.StringIO()
    np.savetxt(text, np.hstack(columns), fmt="%.6f")
    return "\n".join(lines) + text.getvalue()


def _numbers(offset: Array) -> str:
    return " ".join(f"{value:.6f}" for value in _Y_UP @ offset)


def _joint_names(skeleton: Skeleton) -> list[str]:
    """Return unique names with no spaces, and one to spare for an added root."""
    names: list[str] = []
    for original in (*skeleton.names, "root"):
        name = re.sub(r"[\s{}]", "_", original)
        while name in names:
            name += "_"
        names.append(name)
    return names
