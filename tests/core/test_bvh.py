import re
import tracemalloc

import numpy as np
import pytest
from bvh_samples import CLEAN, FORMS, chain, mutations
from numpy.testing import assert_allclose, assert_array_equal

from posewright.bridge.system.text import decode_lines
from posewright.core import limits
from posewright.core.errors import PosewrightError
from posewright.core.formats import bvh
from posewright.core.math import quat, vec
from support import WALK


def read(text):
    return bvh.read_clip(decode_lines(text.encode() if isinstance(text, str) else text), "take")


def test_a_clean_file():
    clip, warnings = read(CLEAN)
    assert (clip.skeleton.names, clip.fps, warnings) == (("Hips", "Left_Leg", "Spine"), 30, [])
    assert_allclose(clip.skeleton.tails[1], [1.25, -0.5, 0.5])
    # A quarter turn about the vertical takes the leg from the side to the back.
    assert_allclose(clip.positions[1, :2], [[1.5, -2.5, 9], [1.5, -1.25, 8.5]])


def test_what_is_written_is_read_back():
    clip, _ = read(bvh.dumps(WALK))
    order = [WALK.skeleton.index(name) for name in clip.skeleton.names]
    assert_allclose(clip.positions, WALK.positions[:, order], atol=1e-4)
    assert quat.difference(clip.rotations, WALK.rotations[:, order]).max() < 1e-4


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(form):
    (clip, warnings), (clean, _) = read(FORMS[form]), read(CLEAN)
    assert (clip.skeleton.names, clip.fps, warnings) == (clean.skeleton.names, 30, [])
    assert_array_equal(clip.skeleton.tails, clean.skeleton.tails)
    assert_array_equal(clip.positions, clean.positions)
    assert_array_equal(clip.rotations, clean.rotations)


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *(("cp1252", name) for name in ("Rücken", "Épaule", "Tête", "Fuß", "Œil", "Größe")),
        ("cp1252", "Bob\N{RIGHT SINGLE QUOTATION MARK}s"),
        *(("cp932", name) for name in ("上半身", "左ひじ", "ｾﾝﾀｰ", "左腿")),
        ("utf-8", "Спина"),
        ("utf-16-le", "上半身"),
    ],
)
def test_names_in_other_encodings(encoding, name):
    assert read(CLEAN.replace("Spine", name).encode(encoding))[0].skeleton.names[2] == name


@pytest.mark.parametrize("name", ["頭", "腕", "表", "腕_L"])
def test_short_shift_jis_names_beside_another(name):
    text = CLEAN.replace("Left_Leg", "左足").replace("Spine", name)
    assert read(text.encode("cp932"))[0].skeleton.names[1:] == ("左足", name)


def test_repeated_names_are_numbered():
    clip, (warning,) = read(re.sub("Left_Leg|Spine", "Hips", CLEAN))
    assert clip.skeleton.names == ("Hips", "Hips.001", "Hips.002")
    assert "'Hips.001', 'Hips.002'" in warning
    assert_array_equal(clip.rotations, read(CLEAN)[0].rotations)


@pytest.mark.parametrize("stated", [0, 2, 4, 10**15])
def test_the_rows_count_and_not_the_header(stated):
    clip, (warning,) = read(CLEAN.replace("Frames: 3", f"Frames: {stated}"))
    assert len(clip) == 3
    assert f"has {stated} frames, but has 3" in warning


def test_joints_with_only_some_channels():
    clip, (warning,) = read(
        "HIERARCHY ROOT a { OFFSET 1 2 3 CHANNELS 3 Yposition Yrotation Xscale\n"
        "JOINT b { OFFSET 1 0 0 CHANNELS 0 } }\nMOTION\nFrame Time: 0.04\n5 90 2"
    )
    assert_allclose(clip.positions[0], [[1, -3, 5], [1, -2, 5]])
    assert "scale channels" in warning


@pytest.mark.parametrize(
    ("seconds", "fps"), [("0.033", 30), (".00833333", 120), ("0.0333667", 29.97), ("0.08", 12.5)]
)
def test_frame_rates(seconds, fps):
    assert read(CLEAN.replace("0.033333", seconds))[0].fps == pytest.approx(fps, abs=1e-3)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (" 6.0 7.0", " 6.0", "line 29 has 11 numbers for 12 channels"),
        (" 6.0 7.0", " 6.0 7.0 8.0", "line 29 has more than 12 numbers"),
        ("10.5", "NaN", "line 29 has 'NaN'"),
        ("10.5", "-1.#IND00", "line 29 has '-1.#IND00'"),
        ("10.5", "1e39", "line 29 has '1e39'"),
        ("10.5", "1,000.5", "line 29 has '1,000.5'"),
        (" 12.0 14.0", "", "line 30 ends the file after 10 of 12 numbers"),
        ("1.25 -0.5", "inf -0.5", "line 8 has 'inf' in place of a number"),
        ("3 Zrotation", "3 Wrotation", "line 9 has 'Wrotation' in place of a channel"),
        ("3 Zrotation", "3 Xrotation", "line 9 has the channel 'Xrotation' twice"),
        ("3 Zrotation", "2 Zrotation", "line 9 counts 2 channels and names 3"),
        ("JOINT Spine", "JOINT", "line 15 has a joint with no name"),
        ("}\nMOTION", "MOTION", "line 24 has 'MOTION' in place of a joint or the '}' of 'Hips'"),
        ("Frames: 3", "Frames: -3", "line 26 has '-3' in place of the number of frames"),
        ("0.033333", "0", "line 27 has a Frame Time of '0'"),
        ("Frame Time: 0.033333\n", "", "line 27 has '0.0' in place of 'Frame Time:'"),
        ("HIERARCHY", "<html>", "line 1 has '<html>' in place of 'HIERARCHY'"),
        (CLEAN, "\ufeff \n", "it is empty"),
    ],
    ids=lambda value: value[:24],
)
def test_damage_is_named_with_its_line(old, new, message, line_end):
    with pytest.raises(PosewrightError, match=re.escape(message)):
        read(CLEAN.replace(old, new).replace("\n", line_end))


def test_a_file_cut_at_any_line_before_its_frames():
    lines = CLEAN.splitlines()
    for count in range(1, 28):
        with pytest.raises(PosewrightError, match=f"line {count} ends the file.*cut off"):
            read("\n".join(lines[:count]))


def test_a_bad_row_far_down():
    with pytest.raises(PosewrightError, match="line 5006 has 'x'"):
        read(chain(1, frames=5000) + b"x\n1\n")


def test_mutations_give_a_message_or_a_sound_clip():
    sound = 0
    for data in mutations(3000, seed=7):
        try:
            clip, _ = read(data)
        except PosewrightError as error:
            assert re.fullmatch(r"(line \d+|it) .{10,250}", str(error)), data
            continue
        sound += 1
        assert np.isfinite(clip.positions).all(), data
        assert np.allclose(vec.norm(clip.rotations), 1), data
        assert len(set(clip.skeleton.names)) == len(clip.skeleton), data
    assert 200 < sound < 2000


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: chain(100_000), "more than 256 bones deep"),
        (lambda: chain(1, leaves=limits.MOST_BONES), "more than 10,000 bones"),
        (lambda: chain(1, frames=2) + b"1\n" * limits.MOST_FRAMES, "more than 500,000 frames"),
        (lambda: chain(1, frames=20_001, leaves=999), "20,000 frames.*for 1,000 bones"),
        (lambda: chain(1) + b"1 " * 2_000_000, "more than 1 numbers"),
    ],
)
def test_past_a_limit_it_is_refused_in_little_memory(make, message):
    data = make()
    tracemalloc.start()
    try:
        with pytest.raises(PosewrightError, match=message):
            read(data)
        assert tracemalloc.get_traced_memory()[1] < 25e6
    finally:
        tracemalloc.stop()


def test_the_deepest_skeleton_is_read_and_written():
    clip, _ = read(bvh.dumps(read(chain(limits.MOST_DEPTH))[0]))
    assert vec.norm(clip.positions[0, -1]) == pytest.approx(limits.MOST_DEPTH - 1)
