"""Each rule of Slope, shown by the fault that it prevents.

Lengths are in leg lengths, and angles in degrees.
"""

from dataclasses import replace

import numpy as np
import pytest
from held_poses import CROUCH
from poses import LEG, acted, bend, jerk, joint, jump, leg_pose, pointing
from terrains import Formula, down, flat, ramp, stairs

from posewright.core.anim.skeleton import Skin
from posewright.core.math import quat, vec
from posewright.core.math.vec import FLAT, UP
from posewright.core.stack.recipe import Recipe, with_settings
from posewright.core.stack.run import run
from posewright.core.stack.sources import from_retarget
from posewright.core.steps.scene import SceneInputs
from posewright.services.demo.flesh import make_flesh
from support import ACTOR_FIGURE, BRUTE, IN_PLACE, OPEN_WALK, WALK, about, edited, warp

FLESH = make_flesh(ACTOR_FIGURE)
OWNERS = np.array([bones[0] for bones in FLESH.bones])
SKIN = Skin(np.array(FLESH.vertices), OWNERS, np.ones(len(WALK.skeleton), bool))
STANDING = acted(leg_pose("L", knee=0) | leg_pose("R", knee=0)).take(np.arange(10))


def on(ground, clip=OPEN_WALK, **settings):
    """The actor's motion, with its skin, over ground of this height."""
    clip = replace(clip, skeleton=replace(clip.skeleton, skin=SKIN))
    return warp(clip, ground=(ground,), **settings).motion


def on_retarget(clip, rig, ground, **settings):
    recipe = with_settings(Recipe(), {"slope": True} | settings)
    scene = SceneInputs(terrain=Formula((ground,)))
    return run(from_retarget(clip, rig, recipe), recipe, scene).motion


def foot_skin(motion):
    """The left foot's vertices, (vertices, frames, 3), in metres like the ground."""
    bones = [ACTOR_FIGURE.bones[key] for key in ("foot.L", "toe.L")]
    return np.array([motion.clip.carry(b, p) for b in bones for p in SKIN.points[b == OWNERS]])


def gaps(motion, ground):
    """From the ground up to the left foot, on each frame."""
    points = foot_skin(motion)
    return (points[..., 2] - ground(points[..., 0], points[..., 1])).min(axis=0) / LEG


def tilt(motion, key="foot.L"):
    return np.degrees(vec.angle(pointing(motion, key, UP), UP))


def lean(ground, clip=OPEN_WALK):
    """How far forward Body Tilt leans the chest."""
    tilted, upright = (on(ground, clip, body_tilt=share) for share in (1.0, 0.0))
    return np.degrees(pointing(upright, "spine3", UP) - pointing(tilted, "spine3", UP))[:, 1]


def kerb(edge, height=0.15):
    """A step up, ahead of y = `edge`."""
    return lambda x, y: height * (y < edge)


FOOT = foot_skin(on(flat(0.0), STANDING))[:, 0]
HEEL, TOE = FOOT[:, 1].max(), FOOT[:, 1].min()


def test_a_cycle_that_travels_uphill_is_not_dragged_back_to_where_it_began():
    hips = joint(on(ramp, WALK), "hips")
    assert (hips[:, 2] - ramp(*hips.T[:2])).min() > 0.9


def test_a_cycle_that_travels_over_level_ground_still_loops():
    cycle = WALK.take(np.arange(33))
    knees = bend(on(flat(0.3), cycle, speed_scale=1.3, max_rate=1.0))
    assert abs(knees[0] - knees[-1]) < 0.1


def test_the_body_does_not_crouch_on_its_way_downstairs():
    assert bend(on(down(stairs), IN_PLACE, frames=130)).max() < 90


def test_the_chest_does_not_nod_as_the_shoulders_swing_across_a_slope():
    spine, swing = ACTOR_FIGURE.bones["spine3"], about(UP, 40 * np.sin(np.arange(85) * np.pi / 16))
    swagger = OPEN_WALK.reposed({spine: quat.mul(swing, OPEN_WALK.rotations[:, spine])})
    assert np.ptp(lean(lambda x, y: 0.5 * x, swagger)[20:-20]) < 1.5


def test_feet_close_together_at_two_heights_are_not_taken_for_a_steep_slope():
    def ledge(x, y):
        return 0.15 * (x > 0)

    assert np.abs(joint(on(ledge, STANDING), "hips")[:, 0]).max() < 0.17


def test_the_lean_does_not_come_and_go_with_each_step():
    assert np.ptp(lean(ramp)[20:-20]) < 0.25


def test_palms_on_the_floor_do_not_go_into_rising_ground():
    motion = on_retarget(CROUCH, ACTOR_FIGURE.skeleton, ramp, hand_turn=np.pi / 2)
    palm = motion.palm(motion.body.arms[0])
    assert (palm[:, 2] - ramp(*palm.T[:2])).min() > 0


@pytest.mark.parametrize("degrees", [10, 25, 40, 55])
def test_the_corner_of_a_planted_foot_does_not_poke_into_a_riser(degrees):
    across = quat.rotate(about(UP, degrees), vec.FORWARD)
    edge = (FOOT @ across).max() - 0.002

    def step(x, y):
        return 0.15 * (x * across[0] + y * across[1] > edge)

    assert gaps(on(step, STANDING, foothold=0.0), step).min() > -0.01


def test_a_swinging_foot_does_not_graze_a_riser():
    motion = on(stairs, IN_PLACE, frames=130)
    swing = ~motion.foot_contacts[0].frames(motion.time_filter)
    assert gaps(motion, lambda x, y: stairs(x, y - 0.02))[swing].min() > 0.002


def test_a_foot_does_not_jump_at_the_edge_of_a_step():
    assert jerk(joint(on(stairs, IN_PLACE, frames=130), "foot.L")) < 0.11


def test_a_knee_does_not_pop_to_get_its_foot_over_a_riser():
    motion = on(stairs, foothold=0.0)
    assert max(jerk(bend(motion, leg)) for leg in ("leg.L", "leg.R")) < 13


def test_a_foot_does_not_linger_and_then_rush_on_a_smooth_slope():
    assert jump(joint(on(ramp), "foot.L")) < 0.19


def test_tilting_does_not_make_a_planted_foot_slide():
    result = warp(IN_PLACE, ground=(lambda x, y: 0.12 * np.sin(5 * y),))
    assert result.slide < 0.2


def test_a_foot_that_ends_the_clip_in_the_air_still_climbs():
    cut, whole = (joint(on(ramp, OPEN_WALK.take(np.arange(n))), "foot.L") for n in (61, 85))
    assert abs(cut[60, 2] - whole[60, 2]) < 0.024


def test_a_foot_is_not_placed_with_its_toes_against_a_riser():
    riser = TOE - 0.005
    assert foot_skin(on(kerb(riser), STANDING))[..., 1].min() - riser > 0.02


def test_on_a_narrow_tread_the_heel_overhangs_and_not_the_toes():
    def beam(x, y):
        return -0.15 * (np.abs(y - (HEEL + TOE) / 2) > 0.08)

    points = foot_skin(on(beam, STANDING))[..., 1]
    assert (points.max() + points.min() - HEEL - TOE) / 2 > 0.02


def test_a_foot_is_not_placed_over_a_hole():
    def holed(x, y):
        return np.where((y < TOE + 0.12) & (y > -1), np.nan, 0.0)

    assert foot_skin(on(holed, STANDING))[..., 1].min() > TOE + 0.09


def test_footprints_do_not_wander_on_even_ground():
    moved = joint(on(flat(0.0)), "foot.L") - joint(warp(OPEN_WALK).motion, "foot.L")
    assert vec.norm(moved * FLAT).max() < 0.01


def test_a_foot_is_not_tipped_by_the_edge_of_a_step():
    assert tilt(on(kerb((HEEL + TOE) / 2), STANDING, foothold=0.0)).max() < 1


def test_a_foot_is_not_rolled_by_a_kerb_that_runs_under_it():
    assert tilt(on(lambda x, y: 0.15 * (x > 0.09), STANDING)).max() < 1


def test_a_foot_is_not_rolled_by_a_lip_that_only_touches_its_side():
    edge = FOOT[:, 0].max() - 0.005
    assert tilt(on(lambda x, y: 0.03 * (x > edge), STANDING)).max() < 1


def test_a_foot_with_no_mesh_still_rolls_with_a_slope():
    motion = warp(STANDING, ground=(lambda x, y: x * np.tan(np.radians(15)),)).motion
    assert np.abs(tilt(motion) - 15).max() < 1


def test_a_peg_leg_finds_its_place_on_a_slope():
    pegs = edited(BRUTE.skeleton, remove=["foot.L", "foot.R"])
    motion = on_retarget(OPEN_WALK, pegs, ramp)
    tip = motion.body.legs[0].joints(motion.clip)[2][motion.foot_contacts[0].planted]
    assert np.abs(tip[:, 2] - ramp(*tip.T[:2])).max() < 0.02
