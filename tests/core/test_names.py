import pytest

from posewright.core.rig.names import parse


@pytest.mark.parametrize(
    ("name", "side", "part"),
    [
        ("mixamorig:LeftUpLeg", "L", "thigh"),
        ("upper_arm.r_Armature", "R", "upper_arm"),
        ("Bip01 L Calf", "L", "shin"),
        ("CC_Base_R_Forearm", "R", "forearm"),
        ("J_Bip_L_Little2", "L", "pinky"),
        ("lShldrBend", "L", "upper_arm"),
        ("rfemur", "R", "thigh"),
        ("Lefthand", "L", "hand"),
        ("RightHandRing1", "R", "ring"),
        ("LHipJoint", "L", "hips"),
        ("左ひざ", "L", "shin"),
        ("右足首", "R", "foot"),
        ("上半身２", None, "spine"),
        ("lowerback", None, "spine"),
        ("root", None, "root"),
        ("Armature", None, None),
    ],
)
def test_side_and_part(name, side, part):
    assert (parse(name).side, parse(name).part) == (side, part)


def test_twist_control_and_end_bones():
    assert parse("lowerarm_twist_01_l").twist
    assert parse("kneeIK.l").control
    assert parse("HeadTop_End").end
    assert not parse("control-foot-roll.l").twist
