"""Other people's characters, exported and played by readers that are not Blender."""

import engines
import numpy as np
import pytest
import scenes
from game_files import read_glb
from numpy.testing import assert_allclose
from playing import the_rig

from posewright import api

pytestmark = pytest.mark.long
FRAMES = np.arange(1, 183, 9)
TIMES = (FRAMES - 1) / 30


def strays(played, scale=1.0):
    """The furthest that any joint is from where Blender has it, in % of a leg."""
    rig, at = the_rig(), played["frames"][0]["joints"]
    roles, names = api.inspect(rig)["roles"], [b.name for b in the_rig().data.bones if b.name in at]
    assert len(names) == len(rig.data.bones)
    thigh, shin, foot = scenes.joints(
        rig, [1], [roles[f"{b}.L"] for b in ("thigh", "shin", "foot")]
    )[0]
    apart = engines.joints(played, names, scale) - scenes.joints(rig, FRAMES, names)
    return (
        100
        * np.linalg.norm(apart, axis=-1).max()
        / np.linalg.norm([thigh - shin, shin - foot], axis=1).sum()
    )


@pytest.mark.parametrize(
    "name", ["banana.vrm", "rocketbox.fbx", "kaykit_mage.glb", "m2m_female.glb", "mannequiny.glb"]
)
def test_a_clip_alone_plays_on_the_original(corpus, tmp_path, name):
    rig, fbx = corpus / "rigs" / name, name.endswith("fbx")
    output, settings = tmp_path / f"a.{'fbx' if fbx else 'glb'}", {"root_motion": "ROOT"}
    api.retarget_file(corpus / "clips/accad_walk.bvh", rig, output, animation_only=True, **settings)
    assert strays(engines.play(rig, output, TIMES), 0.01 if fbx else 1) < 0.101
    if fbx:
        names = the_rig().data.bones.keys()
        found = engines.fbx_joints(engines.read_fbx(output, TIMES), names)
        assert_allclose(found, scenes.joints(the_rig(), FRAMES), atol=1e-3)
    else:
        assert engines.ask({"file": output}) == [[]]
        assert output.stat().st_size < 120_000


def test_a_real_avatar_plays_its_vrm_and_its_vrma(corpus, tmp_path):
    rig = api.import_character(avatar := corpus / "rigs/godette.vrm")
    api.load_clip(rig, corpus / "clips/accad_walk.bvh", show=False)
    rig.posewright.source.name, source = "Source", rig.posewright.source
    api.apply_stack(rig)
    source.users_collection[0].objects.unlink(source)
    for suffix, most in ((".vrm", 0.101), (".vrma", 3)):
        api.export(rig, output := tmp_path / f"walk{suffix}")
        assert strays(engines.play(avatar, output, TIMES, vrm=True)) < most
    assert read_glb(tmp_path / "walk.vrm")[0]["extensions"] == read_glb(avatar)[0]["extensions"]
