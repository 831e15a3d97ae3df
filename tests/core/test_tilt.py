"""A capture from a camera that is not level: the warning, and Level Floor."""

from dataclasses import replace

import numpy as np
import pytest
from rough import climbing, jittered, shifted, with_local
from scipy.spatial.transform import Rotation
from smpl_files import as_amass, as_joints, read

from posewright.core.formats import bvh
from posewright.core.math import quat, vec
from posewright.core.retarget.source import analyse_source
from posewright.core.stack.recipe import Recipe, with_settings
from support import ACTOR_FIGURE, IN_PLACE, OPEN_WALK, about, edited, warp

BONES, LEG = ACTOR_FIGURE.bones, ACTOR_FIGURE.build.leg
STANDING = replace(OPEN_WALK.at_rest(OPEN_WALK.skeleton).take(np.zeros(120, int)), fps=30)
MOTIONS = {"walking": OPEN_WALK, "standing": STANDING, "in place": IN_PLACE}
OFFER = "Add the Clean Up step with Level Floor"


def analysed(clip, **settings):
    return analyse_source(clip, with_settings(Recipe(), settings).retarget_options)


def said(clip, **settings):
    return " ".join(analysed(clip, **settings).body.doubts)


def tilted(clip, degrees, bearing):
    return clip.rotated(about(np.array([np.cos(bearing), np.sin(bearing), 0.0]), degrees))


def lean(found, wanted):
    """The angle in degrees between the mean torsos of two sources."""
    return np.degrees(vec.angle(*(each.body.torso(each.clip).mean(0) for each in (found, wanted))))


def sole_heights(source):
    return np.min([foot.heights for foot in source.foot_contacts], axis=(0, 1))


def real(path):
    source = analysed(bvh.read_clip(path.read_text(), path.stem)[0])
    return source, source.clip


@pytest.mark.parametrize("bearing", [0.0, 1.6, 4.0])
@pytest.mark.parametrize("degrees", [6, 15, 35])
@pytest.mark.parametrize("motion", MOTIONS)
def test_a_tilt_is_noticed_and_stood_upright(motion, degrees, bearing):
    rough, wanted = tilted(MOTIONS[motion], degrees, bearing), analysed(MOTIONS[motion])
    assert "is tilted by about" in said(rough) and OFFER in said(rough)
    found = analysed(rough, level_floor=True)
    assert lean(found, wanted) < 1.5
    assert np.abs(sole_heights(found) - sole_heights(wanted)).max() < 0.03
    assert "turned the source upright" in found.body.doubts[0]


@pytest.mark.parametrize("pitch", [-35, 15, 35])
@pytest.mark.parametrize("kind", ["rotations", "positions"])
def test_smpl_from_a_pitched_camera(kind, pitch):
    def seen(degrees):
        camera = Rotation.from_euler("zx", [70, 90 + degrees], degrees=True)
        if kind == "positions":
            joints = as_joints(OPEN_WALK)
            return read({"joints": joints @ camera.as_matrix().T + [0, 0, 4], "fps": 30})[0]
        amass = as_amass(OPEN_WALK)
        root = (camera * Rotation.from_rotvec(amass["poses"][:, :3])).as_rotvec()
        poses, trans = np.hstack([root, amass["poses"][:, 3:]]), camera.apply(amass["trans"])
        return read({"poses": poses, "trans": np.add(trans, [0, 0, 4]), "fps": 30})[0]

    assert said(seen(0)) == "" and OFFER in said(seen(pitch))
    found = analysed(seen(pitch), level_floor=True)
    assert lean(found, analysed(seen(0))) < 2
    assert np.abs(sole_heights(found)).max() < 0.03


def test_a_tilt_is_found_under_jitter_and_drift():
    rough = climbing(tilted(jittered(OPEN_WALK, 3), 15, 1.0), 0.1)
    assert "tilted" in said(rough, clean_up=True)
    assert lean(analysed(rough, level_floor=True), analysed(OPEN_WALK)) < 3


def test_an_own_action_is_warned_of_and_stood_upright():
    rough = tilted(OPEN_WALK, 12, 1.0)
    assert "is tilted by about 12 degrees" in warp(rough).motion.body.doubts[0]
    assert lean(warp(rough, level_floor=True).motion, warp(OPEN_WALK).motion) < 1.5


def test_a_bow_and_a_real_slope_are_not_tilts():
    def bow(rotations, _):
        line = OPEN_WALK.skeleton.above(BONES["head"])
        spine = line[line.index(BONES["hips"]) - 1]
        rotations[:, spine] = quat.mul(about(vec.LEFT, 35), rotations[:, spine])

    for clip in (with_local(OPEN_WALK, bow), climbing(OPEN_WALK, 0.6)):
        assert "tilted" not in said(clip)
        assert lean(analysed(clip, level_floor=True), analysed(clip)) < 0.01


def test_a_rise_in_the_last_steps_is_noticed():
    rise = 0.22 * LEG * vec.smoothstep(np.arange(len(STANDING)), 100, 108)
    assert "rises or falls" in said(shifted(STANDING, np.outer(rise, vec.UP)))


@pytest.mark.parametrize("cut", [["upper_arm.L", "upper_arm.R"], ["thigh.L", "thigh.R"]])
def test_noise_is_judged_alike_with_limbs_missing(cut):
    names = OPEN_WALK.skeleton.names
    part = edited(OPEN_WALK.skeleton, remove=[names[BONES[name]] for name in cut])
    rows = [names.index(name) for name in part.names]

    def without_limbs(clip):
        poses = {name: getattr(clip, name)[:, rows] for name in ("rotations", "positions")}
        return replace(clip, skeleton=part, **poses)

    hinges = [BONES[f"{name}.{side}"] for name in ("shin", "forearm", "hand") for side in "LR"]
    others = np.setdiff1d(np.arange(len(names)), hinges)
    assert "wobble" not in said(without_limbs(jittered(OPEN_WALK, 2, blur=0.04, bones=others)))
    assert "degrees of wobble" in said(without_limbs(jittered(OPEN_WALK, 2, blur=0.04)))
    assert "degrees of jitter" in said(without_limbs(jittered(OPEN_WALK, 2)))


@pytest.mark.long
@pytest.mark.parametrize("name", ["accad_turn", "accad_walk", "accad_liftbox", "cmu_daz_dance"])
def test_a_real_capture_is_stood_upright(corpus, name):
    wanted, clip = real(corpus / "clips" / f"{name}.bvh")
    rough = tilted(clip, 15, 2.0)
    assert "tilted" not in " ".join(wanted.body.doubts) and "tilted" in said(rough)
    assert lean(analysed(rough, level_floor=True), wanted) < 3


@pytest.mark.long
@pytest.mark.parametrize(
    "name",
    ["locomotion/Male1_C16_RunTurnRight135", "actions/Male1_C27_CrouchToRun", "contact/crawl"],
)
def test_a_real_lean_is_not_a_tilt(corpus, name):
    assert "tilted" not in " ".join(real(corpus / f"{name}.bvh")[0].body.doubts)
