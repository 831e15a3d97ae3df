"""Read the joints of a BVH."""

from collections import Counter
from dataclasses import dataclass, field

from ... import limits
from ...errors import listing
from .scanner import Scanner

_CHANNELS = [axis + kind for kind in ("position", "rotation", "scale") for axis in "xyz"]
_NAME_BYTES = 63  # all that Blender keeps


@dataclass
class Joint:
    name: str
    parent: int
    offset: list[float]
    channels: dict[str, int] = field(default_factory=dict)  # such as "xrotation", and its column
    end: list[float] | None = None

    def columns(self, kind: str) -> dict[int, int]:
        """Map axis to column for the "position", "rotation" or "scale" channels, in file order."""
        return {"xyz".index(c[0]): column for c, column in self.channels.items() if c[1:] == kind}


def read_joints(scanner: Scanner, warnings: list[str]) -> list[Joint]:
    """Read from HIERARCHY to MOTION, and return the joints with parents first."""
    if not scanner.accept("hierarchy"):
        raise scanner.unexpected("'HIERARCHY', with which a BVH file starts")
    joints: list[Joint] = []
    inside: list[int] = []
    columns = ends = 0
    while inside or not (joints and scanner.accept("motion")):
        if scanner.accept("root", "joint"):
            joints.append(joint := _joint(scanner, inside[-1] if inside else -1))
            inside.append(len(joints) - 1)
            limits.check_bones("it", len(joints))
            limits.check_depth("it", len(inside))
            joint.channels = _channels(scanner, columns)
            columns += len(joint.channels)
        elif inside and scanner.accept("end", "endsite", "end_site"):
            limits.check_bones("it", ends := ends + 1)
            joints[inside[-1]].end = _end_site(scanner)
        elif inside and scanner.accept("}"):
            inside.pop()
        elif inside:
            raise scanner.unexpected(f"a joint or the '}}' of '{joints[inside[-1]].name}'")
        else:
            raise scanner.unexpected("'MOTION'" if joints else "'ROOT'")
    if renamed := _make_unique(joints):
        warnings.append(f"has joints of the same name. The later ones are now {listing(renamed)}.")
    return joints


def _joint(scanner: Scanner, parent: int) -> Joint:
    name = "_".join(scanner.name().split())  # as Blender's importer has it, so that maps fit both
    if not name and scanner.peek():
        raise scanner.error("has a joint with no name. Give it one.")
    scanner.expect("{")
    return Joint(name, parent, _offset(scanner))


def _end_site(scanner: Scanner) -> list[float]:
    scanner.name()
    scanner.expect("{")
    offset = _offset(scanner)
    scanner.expect("}")
    return offset


def _offset(scanner: Scanner) -> list[float]:
    scanner.expect("OFFSET")
    return [float(scanner.number("the OFFSET")) for _ in range(3)]


def _channels(scanner: Scanner, first: int) -> dict[str, int]:
    found: dict[str, int] = {}
    if not scanner.accept("channels"):
        return found
    stated = float(scanner.number("the CHANNELS"))
    while scanner.peek() in _CHANNELS:
        if (channel := scanner.word()).lower() in found:
            raise scanner.error(f"has the channel '{channel}' twice. Mend it, or export it again.")
        found[channel.lower()] = first + len(found)
    if len(found) < stated and scanner.peek() not in ("joint", "end", "}"):
        raise scanner.unexpected("a channel such as 'Xrotation'")
    if len(found) != stated:
        raise scanner.error(f"counts {stated:g} channels and names {len(found)}. Mend the count.")
    return found


def _make_unique(joints: list[Joint]) -> list[str]:
    """Number repeated names as Blender does. Returns the new names."""
    taken: set[str] = set()
    repeats: Counter[str] = Counter()
    renamed = []
    for joint in joints:
        name = wanted = _cut(joint.name, _NAME_BYTES)
        while name in taken:
            repeats[wanted] += 1
            suffix = f".{repeats[wanted]:03}"
            name = _cut(wanted, _NAME_BYTES - len(suffix)) + suffix
        if name != wanted:
            renamed.append(name)
        taken.add(name)
        joint.name = name
    return renamed


def _cut(name: str, size: int) -> str:
    return name.encode(errors="replace")[:size].decode(errors="ignore")
