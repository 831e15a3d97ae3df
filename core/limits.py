"""How large an input may be. Each is far above real use, and is checked before memory is spent."""

from collections.abc import Sequence

from .errors import PosewrightError

MOST_BONES = 10_000
MOST_DEPTH = 256  # bones in a line; Blender's importers and exporters recurse along it
MOST_FRAMES = 500_000  # of a clip that is read or resampled
MOST_BONE_FRAMES = 20_000_000  # bones times frames, which is what takes memory
MOST_MADE_FRAMES = 100_000  # of a path, a repeated cycle, a sequence or a bake of pose drivers
MOST_SEQUENCE_CLIPS = 200
MOST_LIBRARY_CLIPS = 2_000
MOST_LIBRARY_FRAMES = 250_000  # at 30 a second
MOST_SNIPPET_FRAMES = 10_000
MOST_SOURCES = 16  # of a pose driver
MOST_TARGETS = 256
MOST_COMBINED = 4  # drivers in one combination
MOST_GENERATED_SHAPES = 200
MOST_CORRECTED_JOINTS = 150  # in one run of Generate Correctives
MOST_CORRECTED_VERTICES = 250_000
MOST_BVH_BYTES = 500_000_000
MOST_JSON_BYTES = 100_000_000
MOST_RECIPE_BYTES = 10_000_000
MOST_ARRAY_NUMBERS = 100_000_000  # in one array of a NumPy file
MOST_GLTF_ELEMENTS = 20_000_000  # in one accessor
MOST_GLTF_NUMBERS = 500_000_000  # in all of them


def check_bones(what: str, count: int) -> None:
    if count > MOST_BONES:
        raise PosewrightError(
            f"{what} has more than {MOST_BONES:,} bones, which is the limit. Remove some."
        )


def check_depth(what: str, depth: int) -> None:
    if depth > MOST_DEPTH:
        raise PosewrightError(
            f"{what} is more than {MOST_DEPTH} bones deep, which is the limit. "
            "Shorten its longest chain."
        )


def check_hierarchy(what: str, parents: Sequence[int]) -> None:
    """Refuse too many bones or too deep a chain. Parents come first, and a root's is -1."""
    check_bones(what, len(parents))
    depths = {-1: 0}
    for bone, parent in enumerate(parents):
        depths[bone] = depths[parent] + 1
    check_depth(what, max(depths.values()))


def most_frames(bones: int) -> int:
    """Return how many frames a clip with this many bones may have."""
    return min(MOST_FRAMES, MOST_BONE_FRAMES // max(bones, 1))


def check_frames(
    what: str, frames: float, bones: int, mend: str = "Split it into shorter clips."
) -> None:
    """Refuse a clip that is too long for its bones. `what` names it in the message."""
    check_bones(what, bones)
    if frames > (most := most_frames(bones)):
        whose = "" if most == MOST_FRAMES else f" for {bones:,} bones"
        raise PosewrightError(
            f"{what} has more than {most:,} frames, which is the limit{whose}. {mend}"
        )


def check_result_frames(character: str, frames: int, bones: int) -> None:
    """Refuse a result that would be too long for the number of bones in the character."""
    mend = "Use a shorter clip or path, or a rig with fewer bones."
    check_frames(f"The result on '{character}'", frames, bones, mend)


def check_sequence_clips(count: int) -> None:
    if count > MOST_SEQUENCE_CLIPS:
        raise PosewrightError(
            f"The sequence has more than {MOST_SEQUENCE_CLIPS} clips, which is the limit. "
            "Split it into shorter ones."
        )


def check_library(clips: int, frames: int) -> None:
    if clips > MOST_LIBRARY_CLIPS or frames > MOST_LIBRARY_FRAMES:
        raise PosewrightError(
            f"The library has more than {MOST_LIBRARY_CLIPS:,} clips or {MOST_LIBRARY_FRAMES:,} "
            "frames, which are the limits. Give it fewer files."
        )


def check_sequence_frames(character: str, frames: int, bones: int) -> None:
    """Refuse a sequence that is too long, or too long for the character's bones."""
    what, mend = f"The sequence on '{character}'", "Use fewer clips or repeats, or higher speeds."
    if frames > MOST_MADE_FRAMES:
        raise PosewrightError(
            f"{what} has more than {MOST_MADE_FRAMES:,} frames, which is the limit. {mend}"
        )
    check_frames(what, frames, bones, mend)


def check_made_frames(character: str, frames: int, mend: str) -> None:
    """Refuse to draw a motion out to more frames than any shot has."""
    if frames > MOST_MADE_FRAMES:
        raise PosewrightError(
            f"The result on '{character}' would have more than {MOST_MADE_FRAMES:,} frames, which "
            f"is the limit. {mend}"
        )


def resampled_frames(what: str, frames: int, bones: int, old_fps: float, new_fps: float) -> int:
    """Return how many frames a motion has at another rate, and refuse it if that is too many.

    The first and the last frame are kept, so a cycle still loops.
    """
    count = max(round((frames - 1) * new_fps / old_fps), min(frames - 1, 1)) + 1
    check_frames(
        f"Resampled from {old_fps:.4g} to {new_fps:.4g} frames a second, {what}",
        count,
        bones,
        "Check both rates, or split it into shorter clips.",
    )
    return count
