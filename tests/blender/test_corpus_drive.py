"""Drive real rigs through a script of keys. With `-s`, this prints the measurements."""

from dataclasses import replace

import numpy as np
import pytest
from driving import AHEAD, LEFT, STAND, WALK, hold

from posewright.bridge.io import file_import
from posewright.core.ik.foot_goals import feet_of
from posewright.core.matching.live import Keys
from posewright.core.math import vec
from posewright.properties.matching_store import LibrarySource, write_sources
from posewright.services import files, selection
from posewright.services.matching.drive import Drive

pytestmark = pytest.mark.long

SCRIPT = [  # seconds, and keys
    *((1, STAND), (3, WALK), (2, Keys(LEFT)), (3, Keys(LEFT, True)), (2, Keys(-AHEAD, True))),
    *(
        (3, STAND),
        (3, WALK),
        *((2, Keys(way, strafe=True)) for way in (AHEAD + LEFT, LEFT, -AHEAD)),
    ),
    (3, STAND),
]


@pytest.mark.parametrize(
    ("file", "clips", "most_slide", "most_jumps"),
    [
        ("m2m_female.glb", "locomotion", 0.02, 1.3),
        ("m2m_female.glb", "rigs/quaternius.glb", 0.02, 0.6),
        ("fox.glb", None, 0.08, 2.0),  # its walk does not loop, and its paws slip in the clips
    ],
)
def test_it_keeps_to_the_capsule_on_planted_feet(corpus, file, clips, most_slide, most_jumps):
    file_import.open_file(corpus / "rigs" / file, 30)
    file_import.set_fps(30)
    rig = selection.pick_armature(None, animated=False)
    files.prepare(rig, True)
    source = LibrarySource(str(corpus / clips)) if clips else LibrarySource("", rig)
    write_sources(rig.posewright, [source])
    drive, poses, down, capsule = Drive.start(rig), [], [], []
    live = drive.live
    for keys in (keys for seconds, keys in SCRIPT for _ in range(30 * seconds)):
        drive.step(keys)
        poses.append(live.pose)
        down.append(live.planted_feet)
        capsule.append(live.capsule.place)

    rotations = np.concatenate([pose.rotations for pose in poses])
    positions = np.concatenate([pose.positions for pose in poses])
    clip = replace(live.pose, rotations=rotations, positions=positions)
    motion = replace(live.table.motion, clip=clip)
    feet = zip(motion.soles, feet_of(motion), strict=True)
    points = np.array([[foot.point(sole.heel), foot.point(sole.ball)] for sole, foot in feet])
    speeds = vec.norm(np.diff(points, axis=2) * vec.FLAT).min(axis=1).T * 30 / live.size
    slide = speeds[np.array(down[1:]) & np.array(down[:-1])].mean()
    gaps = vec.norm((motion.body.centre(clip) - capsule) * vec.FLAT) / live.size
    jumps = live.jumps / (len(poses) / 30)
    print(f"\nslide {slide:.1%}, capsule {gaps.mean():.1%} to {gaps.max():.0%}, jumps {jumps:.2f}")
    assert slide < most_slide
    assert gaps.mean() < 0.13
    assert gaps.max() < 0.65
    assert jumps < most_jumps
    hold(drive, STAND, 3)
    assert live.planted_feet.all()
