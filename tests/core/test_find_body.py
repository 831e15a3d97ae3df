"""Conventions are rebuilt here from how their hierarchies are laid out."""

from dataclasses import replace

import numpy as np
import pytest

from posewright.core.errors import PosewrightError
from posewright.core.math import vec
from posewright.core.rig.body.extras import other_bones
from posewright.core.rig.body.find import find_body
from posewright.services.demo.figure import Build, make_figure
from support import (
    BRUTE,
    LANKY,
    SPROUT,
    WALK,
    anonymous,
    edited,
    moved,
    random_rotations,
    with_rest,
)

PLAIN = make_figure(Build("Plain", root=True))
LIMBS = ("thigh", "shin", "foot", "toe", "upper_arm", "forearm", "hand")
ROLES = ["hips", "head", *(f"{role}.{side}" for role in LIMBS for side in "LR")]
at = PLAIN.at


def sided(*rows):
    """Rows for the left side, with names ending in .L, and their mirror images."""
    return [
        (name.replace(".L", side), parent.replace(".L", side), head * [sign, 1, 1])
        for side, sign in ((".L", 1), (".R", -1))
        for name, parent, head in rows
    ]


def both(parents):
    return {
        a.replace(".L", s): b.replace(".L", s) for s in (".L", ".R") for a, b in parents.items()
    }


def halfway(a, b, share=0.5):
    return at(a) + share * (at(b) - at(a))


SEGMENTS = [("thigh", "shin"), ("shin", "foot"), ("upper_arm", "forearm"), ("forearm", "hand")]
VARIANTS = {
    "plain": {},
    "split segments": {
        "add": sided(*((f"{a}.L.001", f"{a}.L", halfway(f"{a}.L", f"{b}.L")) for a, b in SEGMENTS)),
        "parents": both({f"{b}.L": f"{a}.L.001" for a, b in SEGMENTS}),
    },
    "leaf twists and ik bones": {
        "add": sided(
            *((f"{a}_twist.L", f"{a}.L", halfway(f"{a}.L", f"{b}.L")) for a, b in SEGMENTS),
            ("ik_foot.L", "root", at("foot.L")),
            ("ik_hand.L", "root", at("hand.L")),
        )
    },
    "biped": {"parents": both({"thigh.L": "spine1", "clavicle.L": "neck"})},
    "hip joints": {
        "add": sided(("pelvis.L", "hips", at("hips"))),
        "parents": both({"thigh.L": "pelvis.L"}),
    },
    "two shoulder bones": {
        "add": sided(("scapula.L", "clavicle.L", halfway("clavicle.L", "upper_arm.L", 0.6))),
        "parents": both({"upper_arm.L": "scapula.L"}),
    },
    "no clavicles": {"parents": both({"upper_arm.L": "spine3"})},
    "skirt and pigtails": {
        "add": sided(
            *(
                (f"{name}{n}.L", f"{name}{n - 1}.L" if n else parent, start - n * step * vec.UP)
                for name, parent, start, step in (
                    ("skirt_a", "hips", at("thigh.L") + 0.1 * vec.FORWARD, 0.15),
                    ("skirt_b", "hips", at("thigh.L") + 0.1 * vec.LEFT, 0.15),
                    ("hair", "head", at("head") + np.array([0.1, 0.05, 0.15]), 0.2),
                )
                for n in range(5)
            )
        )
    },
    "end markers": {
        "add": [
            ("head_end", "head", PLAIN.tip("head")),
            *sided(("toe_end.L", "toe.L", PLAIN.tip("toe.L"))),
        ]
    },
}


@pytest.mark.parametrize("named", [True, False], ids=["named", "nameless"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_conventions(variant, named):
    skeleton = edited(PLAIN.skeleton, **VARIANTS[variant])
    body = find_body(skeleton if named else anonymous(skeleton))
    assert {role: skeleton.names[bone] for role, bone in body.roles.items()} == {
        r: r for r in ROLES
    }


@pytest.mark.parametrize("figure", [LANKY, BRUTE, SPROUT], ids=lambda figure: figure.build.name)
def test_any_build_size_and_direction_without_names(figure):
    rng = np.random.default_rng(2)
    for scale in (0.01, 1.0, 100.0):
        body = find_body(anonymous(moved(figure.skeleton, random_rotations(rng), scale)))
        assert body.roles == {role: figure.bones[role] for role in ROLES}
        for finger in ("thumb", "index", "middle", "ring", "pinky"):
            assert body.parts[f"{finger}.R"] == tuple(
                figure.bones[f"{finger}{n}.R"] for n in (1, 2, 3)
            )
        assert len(body.parts["spine"]) == figure.build.spine
        assert not body.doubts


def test_the_motion_stands_in_for_a_nonsense_rest():
    rng = np.random.default_rng(3)
    clip = with_rest(WALK, dict(enumerate(random_rotations(rng, len(WALK.skeleton)))))
    assert find_body(anonymous(clip.skeleton), clip).roles == find_body(WALK.skeleton).roles


def test_metacarpals_are_not_taken_for_finger_bones():
    fingers = ("index", "middle", "ring", "pinky")
    skeleton = edited(
        PLAIN.skeleton,
        add=sided(*((f"m_{f}.L", "hand.L", halfway("hand.L", f"{f}1.L", 0.3)) for f in fingers)),
        parents=both({f"{finger}1.L": f"m_{finger}.L" for finger in fingers}),
    )
    parts = find_body(anonymous(skeleton)).parts
    for finger in ("thumb", *fingers):
        assert skeleton.names[parts[f"{finger}.L"][0]] == f"{finger}1.L"


def test_feet_left_on_the_root_are_adopted():
    body = find_body(edited(PLAIN.skeleton, parents=both({"foot.L": "root"})))
    assert body.roles == {role: PLAIN.bones[role] for role in ROLES}


def test_arms_may_end_without_hands():
    body = find_body(edited(PLAIN.skeleton, remove=["hand.L", "hand.R"]))
    assert body.skeleton.names[body.roles["forearm.L"]] == "forearm.L"
    assert "hand.L" not in body.roles
    assert any("No hand bones" in doubt and "'forearm.L'" in doubt for doubt in body.doubts)


def test_other_bones_are_told_apart():
    add = VARIANTS["leaf twists and ik bones"]["add"] + VARIANTS["end markers"]["add"]
    skeleton = edited(PLAIN.skeleton, add=[*add, ("badge", "spine2", at("spine2") + 0.1)])
    kinds = {k: {skeleton.names[b] for b in v} for k, v in other_bones(find_body(skeleton)).items()}
    assert kinds == {
        "root": {"root"},
        "twist": {f"{a}_twist.{side}" for a, _ in SEGMENTS for side in "LR"},
        "ik": {"ik_foot.L", "ik_foot.R", "ik_hand.L", "ik_hand.R"},
        "end": {"head_end", "toe_end.L", "toe_end.R"},
        "helper": {"badge"},
    }


def test_geometry_overrules_mirrored_names_and_says_so():
    mirrored = replace(PLAIN.skeleton, heads=PLAIN.skeleton.heads * [-1, 1, 1])
    body = find_body(mirrored)
    assert body.roles["thigh.L"] == PLAIN.bones["thigh.R"]
    assert "overruled" in body.doubts[0]


def test_a_given_facing_decides_the_sides():
    assert find_body(PLAIN.skeleton, left=-vec.LEFT).roles["hand.L"] == PLAIN.bones["hand.R"]


def test_a_second_pair_of_arms_is_a_doubt():
    keys = ["clavicle.L", "upper_arm.L", "forearm.L", "hand.L"]
    rows = [
        (f"x{k}", f"x{keys[i - 1]}" if i else "spine3", at(k) - 0.1 * vec.UP)
        for i, k in enumerate(keys)
    ]
    fingers = [f"{f}1.{s}" for f in ("thumb", "index", "middle", "ring", "pinky") for s in "LR"]
    body = find_body(anonymous(edited(PLAIN.skeleton, add=sided(*rows), remove=fingers)))
    assert any("for the arms" in doubt for doubt in body.doubts)


def test_no_body():
    rope = edited(PLAIN.skeleton, remove=["thigh.L", "thigh.R", "clavicle.L", "clavicle.R"])
    with pytest.raises(PosewrightError, match="No body found in 'Plain'"):
        find_body(rope)


def test_a_face_that_starts_where_the_head_does_is_not_the_head():
    head = BRUTE.at("head")
    face = [("n1", "head", head), *((f"n{i}", "n1", head + 0.02 * i * vec.UP) for i in (2, 3, 4))]
    skeleton = anonymous(edited(BRUTE.skeleton, add=face))
    assert find_body(skeleton).roles["head"] == BRUTE.bones["head"]


@pytest.mark.parametrize("share", [0.1, 0.25])
def test_the_first_of_two_thigh_bones_is_the_thigh(share):
    rows, parents = [], {}
    for side in "LR":
        hip, knee = BRUTE.at(f"thigh.{side}"), BRUTE.at(f"shin.{side}")
        head = hip + share * (knee - hip) + 0.015 * vec.FORWARD
        rows.append((f"thigh02.{side}", f"thigh.{side}", head))
        parents[f"shin.{side}"] = f"thigh02.{side}"
    body = find_body(edited(BRUTE.skeleton, rows, parents=parents))
    assert body.roles["thigh.L"] == BRUTE.bones["thigh.L"]
