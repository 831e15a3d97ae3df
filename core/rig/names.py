"""Parse bone names into side and body part. Names are evidence; the body finder weighs them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

WEIGHT_BONE = re.compile(r"pw_[0-9a-f]{6}_\d")  # in the name of a pose driver's hidden bone
FINGERS = ("thumb", "index", "middle", "ring", "pinky")

# The first row with a word in the name wins, so "LeftHandThumb1" is a thumb and no hand.
_PART_WORDS: tuple[tuple[str, str], ...] = (
    ("extra", "skirt hair ponytail tail wing cape cloth coat ribbon breast bust ear eye jaw"),
    ("extra", "horn antler antenna whisker feather"),
    ("extra", "weapon prop sword shield slot socket attach heel スカート 髪"),
    ("toe", "toe ball footthumb つま先 足先"),
    ("thumb", "thumb 親指"),
    ("index", "index pointer forefinger 人指 人差指"),
    ("middle", "middle mid 中指"),
    ("pinky", "pinky pinkie little 小指"),
    ("ring", "ring 薬指"),
    ("finger", "finger digit palm metacarpal carpal"),
    ("forearm", "forearm lowerarm lowarm loarm armlower elbow radius ulna ひじ"),
    ("upper_arm", "upperarm uparm armupper shldr humerus bicep 腕"),
    ("hand", "hand wrist 手首"),
    ("thigh", "thigh upleg upperleg legupper femur"),
    ("shin", "shin calf lowerleg lowleg loleg leglower foreleg knee tibia ひざ"),
    ("foot", "foot ankle 足首"),
    ("clavicle", "clavicle clav collar collarbone scapula 肩"),
    ("shoulder", "shoulder"),
    ("arm", "arm"),
    ("leg", "leg 足"),
    ("hips", "hip pelvis 下半身"),
    ("neck", "neck lowerneck upperneck 首"),
    ("head", "head skull 頭"),
    ("spine", "spine chest torso abdomen waist thorax lowerback upperback 上半身"),
    ("root", "root master reference trajectory 全ての親"),
)
_PARTS = tuple((part, frozenset(words.split())) for part, words in _PART_WORDS)
_KNOWN = frozenset().union(*(words for _, words in _PARTS))
_SIDES = {
    **dict.fromkeys(("l", "left", "lf", "lt", "lft", "左"), "L"),
    **dict.fromkeys(("r", "right", "rt", "rgt", "右"), "R"),
}
_PAIRS = {"l": "r", "left": "right", "lf": "rt", "lft": "rgt", "左": "右"}
_OPPOSITES = _PAIRS | {right: left for left, right in _PAIRS.items()} | {"lt": "rt"}
_TWIST = frozenset(["twist", "roll", "捩"])
_CONTROL = frozenset(["ik", "pole", "target", "ctrl", "control", "mch", "drv", "ＩＫ"])  # noqa: RUF001
_END = frozenset(["end", "nub", "tip", "leaf", "site", "top"])
_QUOTED = re.compile(r'(?<=\[")(?:[^"\\]|\\.)*(?="\])')
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[左右捩]|[^\x00-\x7f左右捩０-９]+")  # noqa: RUF001

# Words that different conventions use for different bones.
_AMBIGUOUS = {
    "shoulder": {"clavicle", "upper_arm"},
    "arm": {"upper_arm", "forearm"},
    "leg": {"thigh", "shin"},
    "hips": {"thigh"},
}
_AS_FORELEG = {"upper_arm": "thigh", "forearm": "shin", "hand": "foot"}


@dataclass(frozen=True)
class BoneName:
    """What the words of a bone's name say."""

    side: str | None  # "L" or "R"
    part: str | None  # a first column of _PART_WORDS
    twist: bool
    control: bool  # an IK target, pole or mechanism bone
    end: bool  # a marker for where its parent stops
    front: bool = False  # as in "Front_Leg_Upper", which is an arm on a body with two legs

    def evidence(self, role: str) -> float:
        """Rate the name for a role: 1 if it says so, 0 if it is silent, -1 if it says otherwise."""
        if self.twist or self.control or self.end:
            return -1.0
        if self.part is None:
            return 0.0
        roles = {role, _AS_FORELEG.get(role) if self.front else role}
        if self.part in roles:
            return 1.0
        return 0.5 if roles & _AMBIGUOUS.get(self.part, set()) else -1.0


@lru_cache(maxsize=4096)
def parse(name: str) -> BoneName:
    """Read a bone's name, ignoring any namespace such as "mixamorig:"."""
    side, words = _read(name)
    part = next((part for part, known in _PARTS if known & words), None)
    control = bool(_CONTROL & words)
    twist = bool(_TWIST & words) and not control
    return BoneName(side, part, twist, control, bool(_END & words), "front" in words)


def terms(name: str) -> frozenset[str]:
    """Return a name's words in lower case, with each pair of neighbours joined, and singulars."""
    return _read(name)[1]


@lru_cache(maxsize=4096)
def _read(name: str) -> tuple[str | None, frozenset[str]]:
    """Return the side that a name has, and its `terms`."""
    side, words = None, []
    for found in _WORD.findall(re.split(r"[:|]", name)[-1]):
        word_side, word = _split_side(found.lower())
        side = side or word_side
        if word:
            words.append(word)
    found_terms = {*words, *(a + b for a, b in zip(words, words[1:], strict=False))}  # noqa: RUF007
    return side, frozenset(found_terms | {term.removesuffix("s") for term in found_terms})


@lru_cache(maxsize=4096)
def opposite(name: str) -> str:
    """Swap left and right in a name, keeping its case and its namespace."""

    def swap(found: re.Match[str]) -> str:
        word = found[0]
        side, rest = _split_side(word.lower())
        if side is None:
            return word
        mark = word[: len(word) - len(rest)]
        other = _OPPOSITES[mark.lower()]
        other = other.upper() if mark.isupper() else other.title() if mark.istitle() else other
        return other + word[len(mark) :]

    start = max(name.rfind(":"), name.rfind("|")) + 1
    return name[:start] + _WORD.sub(swap, name[start:])


def opposite_path(data_path: str) -> str:
    """Swap left and right in the quoted names of a data path."""
    return _QUOTED.sub(lambda found: opposite(found[0]), data_path)


def partners(names: Iterable[str]) -> dict[str, str]:
    """Map each name to its opposite, if that is among the names in any letter case."""
    names = list(names)
    known = {name.casefold(): name for name in names} | {name: name for name in names}
    found = {n: known.get(opposite(n)) or known.get(opposite(n).casefold(), n) for n in names}
    pairs = {name: other for name, other in found.items() if name != other}
    # "Rt" is the opposite of both "Lt" and "Lf", so one direction is enough.
    return {other: name for name, other in pairs.items()} | pairs


def _split_side(word: str) -> tuple[str | None, str]:
    """Split a word into its side and the rest, also when joined as in "rfemur"."""
    if word in _SIDES:
        return _SIDES[word], ""
    if word not in _KNOWN:
        for prefix in ("left", "right", "l", "r"):
            rest = word.removeprefix(prefix)
            if rest != word and (len(prefix) > 1 or rest.removesuffix("s") in _KNOWN):
                return _SIDES[prefix], rest
    return None, word
