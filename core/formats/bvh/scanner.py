"""Step through the words of a BVH's text, and say on which line it goes wrong."""

import re

from ...errors import PosewrightError

LARGEST = 1e9  # Blender keeps single precision
_WORD = re.compile(r"\s*+([{}:]|[^\s{}:]{1,200})?")
_NAME = re.compile(r"[^\n]{0,1000}?(?=\{(?:\s|offset|\Z)|\n|\Z)", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?", re.IGNORECASE | re.ASCII)


def plain(numbers: str) -> str:
    """Rewrite numbers with decimal points and ASCII minus signs, whatever locale wrote them."""
    return numbers.replace(",", ".").replace("\N{MINUS SIGN}", "-")


def is_number(word: str) -> bool:
    return bool(_NUMBER.fullmatch(word := plain(word))) and abs(float(word)) <= LARGEST


def shown(word: str) -> str:
    """Quote a word, cut short to fit in a one-line message."""
    return repr(word if len(word) <= 30 else word[:30] + "...")


class Scanner:
    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0  # the end of what was read last

    def peek(self) -> str:
        """Return the next word in lower case without reading it, or "" at the end."""
        return (self._next()[1] or "").lower()

    def accept(self, *keywords: str) -> bool:
        """Step over the next word if it is one of these."""
        if found := self.peek() in keywords:
            self.position = self._next().end()
        return found

    def expect(self, keyword: str) -> None:
        if not self.accept(keyword.lower()):
            raise self.unexpected(f"'{keyword}'")

    def word(self) -> str:
        found = self._next()
        self.position = found.end()
        return found[1] or ""

    def name(self) -> str:
        """Read the rest of the line, up to an opening brace."""
        found = _NAME.match(self.text, self.position)
        if found is None or "\0" in found[0]:
            raise self.error("has a name that cannot be read. Rename the joint.")
        self.position = found.end()
        return found[0].strip()

    def number(self, what: str) -> str:
        """Read a number and return its text, since its digits tell how exact it is."""
        if not is_number(self.peek()):
            raise self.unexpected(f"a number for {what}")
        return plain(self.word())

    def unexpected(self, wanted: str) -> PosewrightError:
        if not (word := self.word()):
            return self.error(f"ends the file, before {wanted}. It is cut off: copy it again.")
        return self.error(f"has {shown(word)} in place of {wanted}. Mend it, or export it again.")

    def error(self, message: str, position: int | None = None) -> PosewrightError:
        return PosewrightError(f"line {self.line(position)} {message}")

    def line(self, position: int | None = None) -> int:
        return self.text.count("\n", 0, self.position if position is None else position) + 1

    def _next(self) -> re.Match[str]:
        found = _WORD.match(self.text, self.position)
        assert found is not None  # the pattern matches nothing, too
        return found
