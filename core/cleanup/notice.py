"""Notice the faults of a capture that Clean Up has not been asked to mend, and offer the step."""

from dataclasses import replace

import numpy as np

from ..analysis.contacts import Footfall
from ..analysis.frame_ranges import frame_ranges
from ..anim.clip import Clip
from ..math import quat, vec
from ..math.time_filter import TimeFilter
from ..math.vec import Array
from ..rig.body.model import Body
from .drift import find_standing, floor_heights
from .glitches import Glitches, find_glitches, repaired
from .noise import Signals, main_bones, measure_noise
from .settings import CleanUpSettings
from .tilt import find_tilt

OFFER = "Add the Clean Up step"  # the words by which the sidebar knows these warnings
LEVEL_OFFER = "Level Floor (--level-floor)"

SEEN_SPIKE = (
    0.12  # leg lengths that a spike throws a joint; a flick of a toe is not worth a warning
)
SNAPPY = 2.0  # seconds; a shorter clip is most likely a game's, in which a limb may snap on purpose
ON_TWOS = 0.3  # of the frames; if as many repeat the one before, the clip was animated so
SEEN_DRIFT = 0.13  # leg lengths; a studio's floor varies by up to 0.09, which Foot IK takes up


def capture_warnings(body: Body, clip: Clip) -> tuple[str, ...]:
    """Warn of the jitter, dropped frames and spikes in a clip of the body."""
    main, size = main_bones(body), body.leg_length()
    kept = clip.skeleton.with_ancestors(main)
    poses = clip.rotations[:, kept], clip.positions[:, kept]
    clip = Clip(clip.skeleton.subset(kept), *poses, clip.fps, clip.start)
    signals, every, faults = Signals.of(clip, size), [kept.index(bone) for bone in main], []
    noise = measure_noise(signals, every)
    if noise.wobble:
        faults.append(f"about {np.degrees(noise.wobble):.1f} degrees of wobble")
    elif 2 * np.count_nonzero(noise.rotation) > len(main):
        faults.append(f"about {np.degrees(np.median(noise.rotation)):.1f} degrees of jitter")
    elif noise.rotation.any() or noise.position.any():
        worst = np.argmax(noise.rotation + noise.position)
        faults.append(f"jitter in '{clip.skeleton.names[worst]}'")
    glitches = find_glitches(signals, every)
    if glitches.dropped.any() and glitches.frozen.mean() < ON_TWOS:
        faults.append(f"lost {frame_ranges(glitches.dropped, clip, near=0.0)}")
    if len(clip) > SNAPPY * clip.fps and (seen := _seen_spikes(clip, glitches, size)).any():
        faults.append(f"spikes on {frame_ranges(seen, clip, near=0.0)}")
    if not faults:
        return ()
    return (f"its motion has {'; it has '.join(faults)}. {OFFER} (--clean-up).",)


def _seen_spikes(clip: Clip, glitches: Glitches, size: float) -> Array:
    """Return a mask, (F,), of the frames on which a spike throws a joint far."""
    frames: Array = glitches.spikes.any(axis=1)
    if frames.any():
        thrown = vec.norm(repaired(clip, glitches).positions - clip.positions).max(axis=1)
        frames &= thrown > SEEN_SPIKE * size
    return frames


def drift_warnings(
    body: Body, clip: Clip, falls: Footfall, time_filter: TimeFilter, settings: CleanUpSettings
) -> tuple[str, ...]:
    """Warn if a clip is tilted, or if its feet do not all stand at one height."""
    if settings.level_floor:
        return ()
    mend = "Switch on" if settings.clean_up else f"{OFFER} with"
    if (tilt := quat.angle(find_tilt(body, clip))) > 0:
        return (
            f"its motion is tilted by about {np.degrees(tilt):.0f} degrees, as from a camera that "
            f"is not level. {mend} {LEVEL_OFFER}.",
        )
    standing = find_standing(body, falls, falls.speeds.min(axis=1) < 1, time_filter)
    if not standing.mask.any():
        return ()
    if (drift := np.ptp(floor_heights(standing)) / falls.size) < SEEN_DRIFT:
        return ()
    return (
        f"the floor under its feet rises or falls by {drift:.0%} of a leg. Is that a drift, and "
        f"not a real climb? {mend} {LEVEL_OFFER}.",
    )


def with_notes(body: Body, *notes: str) -> Body:
    """Add sentences to the body's doubts, which every kind of source passes on to its report."""
    return replace(body, doubts=(*body.doubts, *notes)) if notes else body
