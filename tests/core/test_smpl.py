"""SMPL's rotations and joint positions, read from NumPy files."""

import io
import pickle
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from smpl_files import LIMBS, TO_Z_UP, as_amass, as_joints, degrees, read, saved, segments

from posewright.core import limits
from posewright.core.errors import PosewrightError
from posewright.core.formats import bvh
from posewright.core.math import quat
from posewright.core.retarget.source import analyse_source
from posewright.core.stack.recipe import Recipe
from support import WALK

AMASS, JOINTS = as_amass(WALK), as_joints(WALK)
POSES, TRANS, FRAMES = AMASS["poses"], AMASS["trans"], len(WALK)
PLAIN = read(AMASS)[0]


def matrices(poses):
    return Rotation.from_rotvec(poses.reshape(-1, 3)).as_matrix().reshape(FRAMES, -1, 3, 3)


def turned(rotation):
    """The walk's poses and travel in other axes."""
    root = (rotation * Rotation.from_rotvec(POSES[:, :3])).as_rotvec()
    return {"poses": np.hstack([root, POSES[:, 3:]]), "trans": rotation.apply(TRANS)}


def assert_same(clip, wanted=PLAIN, atol=1e-3):
    assert_allclose(clip.positions, wanted.positions, atol=atol)
    assert quat.difference(clip.rotations, wanted.rotations).max() < atol


@pytest.mark.parametrize("content", [AMASS, {"joints": JOINTS, "fps": 30}])
def test_a_clip_comes_back_within_five_degrees(content):
    clip, warnings = read(content)
    assert (warnings, clip.fps, len(clip)) == ([], 30, FRAMES)
    assert degrees(segments(clip.positions), segments(JOINTS)).max() < 5


@pytest.mark.long
@pytest.mark.parametrize("name", ["accad_run", "accad_crouch", "cmu_jumps", "rokoko_dance"])
def test_a_real_clip_comes_back_within_five_degrees(corpus, name):
    recorded = bvh.read_clip((corpus / "clips" / f"{name}.bvh").read_text(), name)[0]
    source = analyse_source(recorded, Recipe().retarget_options)
    joints, metres = as_joints(source.clip), 0.8 / source.body.leg_length()
    for content in (as_amass(source.clip, metres), joints):
        assert degrees(segments(read(content)[0].positions), segments(joints)).max() < 5


SPELLINGS = {
    "smpl": {"smpl_poses": POSES[:, :72], "smpl_trans": 90 * TRANS, "smpl_scaling": [90.0]},
    "body alone": {"pose": POSES[:, :66].reshape(-1, 22, 3), "translation": TRANS},
    "smpl-x": {"poses": np.pad(POSES, [(0, 0), (0, 9)]).astype(">f4"), "trans": TRANS},
    "parts": {"root_orient": POSES[:, :3], "pose_body": POSES[:, 3:66], "trans": TRANS},
    "matrices": {
        "global_orient": matrices(POSES[:, :3]),
        "body_pose": matrices(POSES[:, 3:72]),
        "transl": TRANS[:, None],
    },
    "root apart": {
        "Rh": POSES[:, :3],
        "poses": np.pad(POSES[:, 3:72], [(0, 0), (3, 0)]),
        "Th": TRANS,
    },
    "batch of one": {"poses": POSES[None], "trans": TRANS[None]},
    "an object beside": {"poses": POSES, "trans": TRANS, "markers": np.array([{}], object)},
    "centimetres": {"poses": POSES, "trans": 100 * TRANS},
    "a taller performer": {"poses": POSES, "trans": 1.15 * TRANS},
    "y up": turned(TO_Z_UP.inv()),
    "a camera's": turned(TO_Z_UP),
}


@pytest.mark.parametrize("kind", SPELLINGS)
def test_every_spelling_gives_the_same_clip(kind):
    clip, warnings = read(SPELLINGS[kind] | {"fps": 30})
    assert warnings == []
    assert_same(clip)


def test_planted_feet_do_not_slide():
    ball = PLAIN.positions[:, 10]
    low = ball[1:, 2] < ball[:, 2].min() + 0.01
    assert np.median(np.linalg.norm(np.diff(ball, axis=0), axis=1)[low]) * 30 < 0.05


@pytest.mark.parametrize("as_positions", [False, True])
@pytest.mark.parametrize("heading", [0, 90, 180])
def test_a_body_that_lies_is_not_stood_up(heading, as_positions):
    poses = np.zeros((20, 72))
    poses[:, :3] = Rotation.from_euler("z", heading, degrees=True).as_rotvec()  # on its back
    poses[:, [21, 24]] = 0.6  # relaxed feet
    clip = read({"poses": poses, "trans": np.tile([2.0, 2, 0.1], (20, 1)), "mocap_framerate": 30})[
        0
    ]
    if as_positions:
        clip = read(TO_Z_UP.inv().apply(clip.positions.reshape(-1, 3)).reshape(20, 22, 3))[0]
    assert np.ptp(clip.positions[..., 2]) < 0.25


@pytest.mark.parametrize("drop", [0, 0.4])
def test_collars_are_at_rest_while_the_arms_hang(drop):
    poses = np.zeros((20, 24, 3))
    poses[:10, [13, 14, 16, 17], 2] = -drop, drop, drop - 1.4, 1.4 - drop
    clip = read({"poses": poses})[0]
    assert_allclose(quat.angle(clip.rotations[[0, 19], 13:15]), [[0, 0], [drop] * 2], atol=0.01)
    assert_allclose(clip.translation(16), 0, atol=1e-9)


@pytest.mark.parametrize("spelling", ["poses", "smpl-x", "hands"])
def test_fingers_curl(spelling):
    hands = np.zeros((FRAMES, 30, 3))
    hands[:, 15, 2] = 1.0  # the right forefinger's knuckle
    hands, body = hands.reshape(-1, 90), POSES[:, :66]
    content = {
        "poses": {"poses": np.hstack([body, hands])},
        "smpl-x": {"poses": np.hstack([body, np.ones((FRAMES, 9)), hands])},
        "hands": {"poses": body, "left_hand_pose": hands[:, :45], "right_hand_pose": hands[:, 45:]},
    }[spelling]
    clip = read(content | {"trans": TRANS})[0]
    roles = dict(clip.skeleton.declared)
    wrist, first, second = (
        clip.skeleton.index(roles[f"right{role}"])
        for role in ("Hand", "IndexProximal", "IndexIntermediate")
    )
    finger = clip.positions[:, second] - clip.positions[:, first]
    in_hand = quat.unrotate(clip.rotations[:, wrist], finger) / np.linalg.norm(finger[0])
    assert_allclose(in_hand[0], [-np.cos(1), 0, -np.sin(1)], atol=1e-6)
    assert len(PLAIN.skeleton) == 22


@pytest.mark.parametrize(
    "change",
    [
        lambda j: 1000 * TO_Z_UP.inv().apply(j.reshape(-1, 3)).reshape(j.shape),
        lambda j: TO_Z_UP.apply(j.reshape(-1, 3)).reshape(j.shape),
        lambda j: j.transpose(1, 2, 0)[None],
        lambda j: j.reshape(-1, 66),
        lambda j: np.concatenate([j, j[:, 20:]], axis=1),
        lambda j: j * [-1, 1, 1],
    ],
)
def test_positions_in_any_axes_units_and_layout(change):
    assert_same(read(change(JOINTS), fps=30)[0], read(JOINTS, fps=30)[0])


@pytest.mark.parametrize("name", ["arm.L", "arm.R", "leg.L"])
def test_a_limb_keeps_its_roll_as_it_passes_through_straight(name):
    """It is rolled by 50 degrees, straightens, goes 4 degrees past straight, and bends again."""
    first, second, _ = LIMBS[name]
    along, hinge = {"arm.L": (0, [0, -1, 0]), "arm.R": (0, [0, 1, 0]), "leg.L": (1, [1, 0, 0])}[
        name
    ]
    poses = np.zeros((60, 22, 3))
    poses[:, first, along] = np.radians(50)
    poses[:, second] = np.radians(np.interp(range(60), [0, 25, 35, 59], [80, -4, -4, 80]))[:, None]
    poses[:, second] *= hinge
    wanted = read({"poses": poses})[0]
    noise = np.random.default_rng(0).normal(0, 0.002, wanted.positions.shape)
    found = read(wanted.positions + noise, fps=30)[0].rotations
    for joint in (first, second):
        error = quat.mul(quat.inverse(wanted.rotations[:, joint]), found[:, joint])
        assert np.degrees(quat.angle(error)).max() < 15
        assert np.degrees(quat.difference(error[1:], error[:-1])).max() < 7


def test_rates():
    cases = [(JOINTS, "a", 20), (JOINTS, "a_29.97fps", 29.97), (POSES[:, :72], "a", 30)]
    for values, name, rate in cases:
        clip, warnings = read(values if values is JOINTS else {"poses": values}, name)
        assert clip.fps == rate
        assert any(f"{rate} frames a second is assumed" in each for each in warnings) == (
            name == "a"
        )
    assert read(AMASS, "a_60fps")[0].fps == 30
    assert read(AMASS, fps=12)[0].fps == 12


@pytest.mark.parametrize("key", ["poses", "joints"])
def test_frames_with_no_pose_are_filled_in(key):
    whole = AMASS if key == "poses" else {"joints": JOINTS, "fps": 30}
    values = whole[key].copy()
    values[9:11], values[40] = np.nan, np.inf if key == "poses" else 0
    clip, (warning,) = read(whole | {key: values})
    assert "frames 10 to 11, 41," in warning
    assert_allclose(clip.positions, read(whole)[0].positions, atol=0.05)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ({"poses": POSES}, "has no travel"),
        ({"poses": np.stack([POSES] * 2), "trans": np.stack([TRANS] * 2)}, "holds 2 clips"),
        ({"poses": POSES[:, :66], "trans": TRANS, "left_hand_pose": POSES[:, :12]}, "PCA"),
        ({"poses": POSES[[0] * FRAMES], "trans": 100 * TRANS}, "is in metres"),
        ({"joints": JOINTS - JOINTS[:, :1]}, "pelvis that never moves"),
    ],
)
def test_warnings(content, said):
    (warning,) = read(content | {"fps": 30})[1]
    assert said in warning


class Trap:
    def __reduce__(self):
        return pytest.fail, ("it was unpickled",)


def claiming(shape):
    header, file = io.BytesIO(), io.BytesIO()
    fields = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("poses.npy", header.getvalue())
    return file.getvalue()


REFUSED = {
    "pickle": (pickle.dumps(Trap()), "numpy.savez"),
    "pickled npy": (np.array([Trap()]), "numpy.savez"),
    "pickled poses": ({"poses": np.array([Trap()])}, "numpy.savez"),
    "pickled beside": ({"body": np.array([Trap()]), "fps": 30}, "numpy.savez"),
    "text": (b"Dear all", "not a NumPy file"),
    "cut npz": (saved(AMASS)[:5000], "cut off"),
    "cut npy": (saved(JOINTS)[:5000], "cut off"),
    "bad header": (saved(JOINTS).replace(b"'shape': (", b"'shape': [", 1), "damaged"),
    "huge": (claiming((10**9, 156)), "the limit is"),
    "negative": (claiming((-5, 156)), "damaged"),
    "shape only": ({"betas": np.zeros(16), "gender": "male"}, "only 'betas', 'gender'"),
    "no frames": ({"poses": POSES[:0]}, "'poses' is empty"),
    "words": ({"poses": ["a"]}, "holds no numbers"),
    "columns": ({"poses": POSES[:, :70]}, r"shape \(97, 70\)"),
    "degrees": ({"poses": np.degrees(POSES)}, "radians"),
    "no pelvis": ({"body_pose": POSES[:, 3:66]}, "global_orient"),
    "short travel": ({"poses": POSES, "trans": TRANS[:9]}, "'trans' has 9 frames"),
    "flat travel": ({"poses": POSES, "trans": TRANS[:, :2]}, "3 numbers"),
    "rate": (AMASS | {"mocap_framerate": 0}, "'mocap_framerate' is not a frame rate"),
    "all nan": (JOINTS * np.nan, "none of its frames"),
    "other joints": (JOINTS[:, :17], r"shape \(97, 17, 3\)"),
    "other order": (JOINTS[:, ::-1], "SMPL's order"),
    "rotations": (POSES[:, :72].reshape(-1, 24, 3), "save rotations as 'poses'"),
    "features": (np.ones((40, 263)), "new_joints"),
    "one number": (np.array(3.0), r"shape \(\)"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_what_is_refused(kind):
    with pytest.raises(PosewrightError, match=REFUSED[kind][1]):
        read(REFUSED[kind][0])


@pytest.mark.parametrize("content", [AMASS, JOINTS])
def test_the_limit_on_frames(monkeypatch, content):
    monkeypatch.setattr(limits, "MOST_FRAMES", 50)
    with pytest.raises(PosewrightError, match="more than 50 frames"):
        read(content)


@pytest.mark.parametrize("frames", [1, 2, 3])
def test_the_shortest_clips(frames):
    for content in ({"poses": POSES[:frames], "trans": TRANS[:frames]}, JOINTS[:frames]):
        found = segments(read(content)[0].positions)
        assert degrees(found, segments(JOINTS[:frames])).max() < 5
