"""The tree of elements that a binary FBX is, and the properties that its objects have."""

from collections.abc import Iterator
from typing import Any, NamedTuple

PROPERTIES = b"Properties70"
_NAME_END = b"\x00\x01"  # between an object's name and its class


class Element(NamedTuple):
    kind: bytes
    values: list[Any]
    types: bytes  # a letter for each value, as the format has them
    children: list["Element"]

    def all(self, kind: bytes) -> Iterator["Element"]:
        return (child for child in self.children if child.kind == kind)

    def child(self, kind: bytes) -> "Element":
        """Return the first child of this kind, or an empty element that is in no tree."""
        return next(self.all(kind), None) or element(kind)

    def value(self, kind: bytes, default: Any = None) -> Any:
        """Return the first value of the first child of this kind."""
        return next(iter(self.child(kind).values), default)

    def put(self, child: "Element") -> None:
        """Add a child in place of any of its kind."""
        kinds = [each.kind for each in self.children]
        at = kinds.index(child.kind) if child.kind in kinds else len(kinds)
        self.children[at : at + 1] = [child]

    def properties(self) -> dict[bytes, list[Any]]:
        """Return the values of each property by its name."""
        return {each.values[0]: each.values[4:] for each in self.child(PROPERTIES).children}

    def with_properties(self, *new: "Element") -> "Element":
        """Return a copy that has these properties, in place of any of the same names."""
        table = {each.values[0]: each for each in (*self.child(PROPERTIES).children, *new)}
        copy = self._replace(children=list(self.children))
        copy.put(element(PROPERTIES, children=list(table.values())))
        return copy

    @property
    def uid(self) -> int:
        return int(self.values[0])

    @property
    def name(self) -> str:
        return bytes(self.values[1]).partition(_NAME_END)[0].decode(errors="replace")

    @property
    def subclass(self) -> bytes:
        return last if isinstance(last := self.values[-1], bytes) else b""


def element(
    kind: bytes, types: bytes = b"", *values: Any, children: list[Element] | None = None
) -> Element:
    return Element(kind, list(values), types, children or [])


def new_object(kind: bytes, uid: int, name: str, classes: bytes, *children: Element) -> Element:
    """Make an object. `classes` are its class and subclass, as in b"Model:LimbNode"."""
    own, _, subclass = classes.partition(b":")
    label = name.encode(errors="replace") + _NAME_END + own
    return element(kind, b"LSS", uid, label, subclass, children=list(children))


def link(child: int, parent: int, to_property: bytes = b"") -> Element:
    """Make the connection of an object to another, or to one of that one's properties."""
    if to_property:
        return element(b"C", b"SLLS", b"OP", child, parent, to_property)
    return element(b"C", b"SLL", b"OO", child, parent)


def animatable(name: bytes, *values: float, flags: bytes = b"A") -> Element:
    """Make a property of one number, or one of a node's three transforms."""
    kind = name if len(values) == 3 else b"Number"
    numbers = map(float, values)
    return element(b"P", b"SSSS" + b"D" * len(values), name, kind, b"", flags, *numbers)


def time_property(name: bytes, ticks: int) -> Element:
    return element(b"P", b"SSSSL", name, b"KTime", b"Time", b"", ticks)


def text_property(name: bytes, text: str, flags: bytes = b"") -> Element:
    return element(b"P", b"SSSSS", name, b"KString", b"", flags, text.encode(errors="replace"))
