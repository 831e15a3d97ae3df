"""Animals onto animals, measured from Blender's evaluated pose and skin."""

import json
from dataclasses import replace

import bpy
import numpy as np
import pytest
import scenes
from beasts import BADGER, CYCLE, DEER
from numpy.testing import assert_allclose

from posewright import api
from posewright.bridge.anim import actions
from posewright.bridge.io import file_import
from posewright.bridge.scene import builders
from posewright.core.math import vec
from posewright.services import files, selection
from support import edited

pytestmark = pytest.mark.long

FRAMES = range(1, 2 * CYCLE + 2)
FOX_PAWS = {
    "leg.L": "b_LeftFoot02_018",
    "leg.R": "b_RightFoot02_022",
    "leg2.L": "b_LeftHand_011",
    "leg2.R": "b_RightHand_08",
}


def paws(beast):
    return {chain: bones[-1] for chain, bones in beast.legs.items()}


def assert_trots(rig, paws, height):
    """Each paw is still when the trot has it down, and lifts when not."""
    paths = scenes.joints(rig, FRAMES, paws.values()).swapaxes(0, 1) / height
    for chain, path in zip(paws, paths, strict=True):
        speeds = vec.norm(np.diff(path[:, :2], axis=0)) * 30
        assert speeds[DEER.stance(chain, len(speeds))].mean() < 0.02
        assert np.ptp(path[:, 2]) > 0.06
        assert path[0, 1] - path[-1, 1] > 0.8
    assert max(abs(scenes.skin(rig, f)[:, 2].min()) for f in FRAMES[:CYCLE:3]) < 0.015 * height


@pytest.mark.parametrize(("first", "second"), [(DEER, BADGER), (BADGER, DEER)])
def test_a_trot_on_other_proportions(first, second):
    source, rig = scenes.animal(first, moving=True), scenes.animal(second)
    report = api.retarget(source, rig)
    assert_trots(rig, paws(second), second.height)
    assert report.unmapped_source == report.unmapped_target == report.warnings == []
    assert max(report.slide, report.ground_error, report.limb_error) < 1
    tips = (
        scenes.evaluated(obj, FRAMES[:CYCLE:3], [f"cola{beast.tail - 1}"])[..., :3, 1]
        for obj, beast in ((source, first), (rig, second))
    )
    assert np.degrees(vec.angle(*tips)).max() < 0.1


def test_either_may_face_any_way_at_any_scale():
    source, rig = scenes.animal(DEER, moving=True), scenes.animal(BADGER)
    rig.rotation_euler.z, rig.scale = 2.0, (10, 10, 10)
    assert api.retarget(source, rig).limb_error < 1
    assert_trots(rig, paws(BADGER), 10 * BADGER.height)
    source.rotation_euler.z = np.pi
    api.retarget(source, rig, turn=np.pi)
    assert_trots(rig, paws(BADGER), 10 * BADGER.height)


def test_the_facing_overrules_what_is_found():
    rig = scenes.animal(BADGER)
    api.retarget(scenes.animal(DEER, moving=True), rig, target_facing="Y")
    assert rig.posewright.chains["leg.L"].target_first.startswith("mano_der")


def test_saved_chains_give_the_same_and_a_leg_may_start_at_the_blade(tmp_path):
    trot = DEER.trot(1)
    blade = trot.skeleton.index("mano_izq0")
    trot = trot.reposed({blade: trot.rotations[:, trot.skeleton.index("cuello0")]})
    source, rig, path = scenes.animal(DEER), scenes.animal(BADGER), tmp_path / "map.json"
    builders.key_clip(source, trot, "Trot")
    api.retarget(source, rig)
    expected = scenes.joints(rig, FRAMES[:CYCLE:3])
    api.save_map(rig, path)
    data = json.loads(path.read_text())
    chains = {chain["name"]: chain for chain in data["chains"] if chain["name"] != "girdle2.L"}
    chains["leg2.L"]["source"][0] = chains["leg2.L"]["target"][0] = "mano_izq0"
    path.write_text(json.dumps(data | {"chains": list(chains.values())}))
    api.retarget(source, rig, bone_map=path)
    assert_allclose(scenes.joints(rig, FRAMES[:CYCLE:3]), expected, atol=1e-4)


def test_other_numbers_of_legs_are_refused_until_chains_pair_them(tmp_path):
    skeleton, source = BADGER.skeleton, scenes.animal(DEER, moving=True)
    middle = [
        (f"medio_{name[5:]}", f"medio_{name[5:-1]}{n - 1}" if n else "lomo1", head)
        for chain in ("leg.L", "leg.R")
        for n, name in enumerate(BADGER.legs[chain])
        for head in [skeleton.heads[skeleton.index(name)] + 0.3 * vec.FORWARD]
    ]
    six = edited(skeleton, middle)
    tails = np.concatenate([skeleton.tails, six.heads[len(skeleton) :] + 0.03 * vec.FORWARD])
    rig, four = builders.build_armature(replace(six, tails=tails)), scenes.animal(BADGER)
    with pytest.raises(api.PosewrightError, match="'Deer' has 4 legs and 'Badger' has 6"):
        api.retarget(source, rig)
    api.retarget(source, four)
    api.save_map(four, tmp_path / "map.json")
    assert api.retarget(source, rig, bone_map=tmp_path / "map.json").slide < 1


def test_a_person_on_an_animal_and_a_pin_on_one_are_warned_of(source):
    rig = scenes.animal(BADGER)
    assert "stands on 4 legs, but its source on two" in " ".join(api.retarget(source, rig).warnings)
    pin = api.Pin("L", builders.link("Ball", None), 1, 5)
    (warning,) = api.retarget(scenes.animal(DEER, moving=True), rig, pins=[pin]).warnings
    assert "'Badger' has no arms" in warning


def test_inspect_names_an_animals_parts():
    found = api.inspect(scenes.animal(DEER))
    assert (found["rest_pose"], found["facing"], found["doubts"]) == (
        "standing on 4 legs",
        "-Y",
        [],
    )
    assert found["chains"]["tail"] == [f"cola{n}" for n in range(5)]
    assert found["chains"]["leg2.R"] == DEER.legs["leg2.R"][1:-1]
    assert found["roles"]["head"] == "cabeza"


@pytest.fixture
def fox(corpus, empty_scene):
    file_import.open_file(corpus / "rigs/fox.glb")
    return selection.pick_armature(None, True)


@pytest.mark.parametrize("beast", [DEER, BADGER], ids=lambda beast: beast.name)
def test_the_fox_on_other_animals(fox, beast):
    rig = scenes.animal(beast)
    for name in ("Survey", "Walk", "Run"):
        actions.assign(fox, selection.pick_action(fox, name))
        report = api.retarget(fox, rig)
        print(
            f"\n{name} on {rig.name}",
            np.round([report.slide, report.ground_error, report.limb_error], 1),
            end="",
        )
        assert report.unmapped_source == []
        assert report.warnings == []
        assert report.slide < 8  # the paws of its hand-keyed walk go back unevenly
        assert report.unmapped_target == ["mano_izq0", "mano_der0"]
        assert report.limb_error < (17 if name == "Run" else 15)
        frames = range(report.frame_start, report.frame_end + 1)
        ours = scenes.joints(rig, frames, paws(beast).values())
        if name == "Survey":
            assert np.ptp(ours, axis=0).max() < 1e-3 * beast.height
            assert abs(scenes.skin(rig, 40)[:, 2].min()) < 5e-3 * beast.height
            continue
        # The cycles are in place, so every paw goes back and forth as the fox's does, to scale.
        theirs = scenes.joints(fox, frames, FOX_PAWS.values())
        ours, theirs = (path[..., 1] - path[..., 1].mean(axis=0) for path in (ours, theirs))
        near = 0.05 if name == "Walk" else 0.04  # to plant the walk's paws is to even them out
        assert np.abs(ours - report.scale * theirs).mean() < near * beast.height


def test_a_trot_on_the_fox(fox):
    files.prepare(fox, imported=True)
    bpy.context.scene.render.fps = 30
    report = api.retarget(scenes.animal(DEER, moving=True), fox)
    print("\nTrot on the fox", np.round([report.slide, report.ground_error, report.limb_error], 1))
    assert_trots(fox, FOX_PAWS, 49.0)
    assert report.unmapped_target == report.warnings == []
    assert api.inspect(fox)["roles"]["foot2.L"] == FOX_PAWS["leg2.L"]
