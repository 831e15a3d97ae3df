"""A small BVH, and the forms that it reaches us in."""

import random
import re

CLEAN = """HIERARCHY
ROOT Hips
{
  OFFSET 0.0 9.5 0.0
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT Left_Leg
  {
    OFFSET 1.25 -0.5 0.0
    CHANNELS 3 Zrotation Yrotation Xrotation
    End Site
    {
      OFFSET 0.0 -8.5 0.5
    }
  }
  JOINT Spine
  {
    OFFSET 0.0 2.0 -0.25
    CHANNELS 3 Xrotation Yrotation Zrotation
    End Site
    {
      OFFSET 0.0 4.0 0.0
    }
  }
}
MOTION
Frames: 3
Frame Time: 0.033333
0.0 9.5 0.0 0.0 0.0 0.0 0.0 0.0 0.0 0.0 0.0 0.0
1.5 9.0 2.5 0.0 0.0 90.0 10.5 -20.0 30.0 5.0 6.0 7.0
3.0 9.25 5.0 -4.0 8.0 170.0 21.0 -40.0 60.0 1e1 12.0 14.0
"""
_KEYWORDS = r"HIERARCHY|ROOT|JOINT|OFFSET|CHANNELS|End Site|MOTION|Frames|Frame Time|\w+tion"
_HIERARCHY, _, _MOTION = CLEAN.partition("MOTION")

FORMS = {
    **{
        name: CLEAN.encode(name)
        for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be")
    },
    **{
        name: text.encode()
        for name, text in {
            "crlf": CLEAN.replace("\n", "\r\n"),
            "cr": CLEAN.replace("\n", "\r"),
            "mixed line ends": CLEAN.replace("{\n", "{\r").replace("0\n", "0\r\r\n"),
            "no last line end": CLEAN.rstrip(),
            "end-of-file mark": CLEAN + "\x1a",
            "tabs": CLEAN.replace(" ", "\t"),
            "no-break spaces": CLEAN.replace(" ", "\xa0"),
            "wide columns": CLEAN.replace(" ", " " * 60),
            "blank lines": "\n" + CLEAN.replace("\n", " \n\t\n\n"),
            "braces on the joint's line": re.sub(r"\s+\{", " {", CLEAN),
            "braces against the name": re.sub(r"\s+\{", "{", CLEAN),
            "hierarchy on one line": f"{' '.join(_HIERARCHY.split())} MOTION{_MOTION}",
            "lower case": re.sub(_KEYWORDS, lambda found: found[0].lower(), CLEAN),
            "upper case": re.sub(_KEYWORDS, lambda found: found[0].upper(), CLEAN),
            "spaces in names": CLEAN.replace("Left_Leg", "Left Leg"),
            "named end sites": CLEAN.replace("End Site", "End Site tip"),
            "decimal commas": CLEAN.replace(".", ","),
            "minus signs": CLEAN.replace("-", "\N{MINUS SIGN}"),
            "tight colons": CLEAN.replace(": ", ":"),
            "loose colons": CLEAN.replace(": ", " : "),
            "no frame count": CLEAN.replace("Frames: 3\n", ""),
            "frame time with an exponent": CLEAN.replace("0.033333", "3.3333e-2"),
        }.items()
    },
}


def chain(depth, frames=2, leaves=0):
    """`depth` joints in a line, with `leaves` more on the last. Only the root has channels."""
    lines = ["HIERARCHY ROOT j { OFFSET 0 0 0 CHANNELS 1 Zrotation"]
    lines += [f"JOINT j{number} {{ OFFSET 0 1 0" for number in range(1, depth)]
    lines += [f"JOINT leaf{number} {{ OFFSET 1 0 0 }}" for number in range(leaves)]
    lines += ["}" * depth, "MOTION", f"Frames: {frames}", "Frame Time: 0.04", "1\n" * frames]
    return "\n".join(lines).encode()


def mutations(count, seed):
    """CLEAN with a few words, lines or bytes changed."""
    rng = random.Random(seed)
    odd = b'{ } nan -inf 1e999 1e8 1e-30 -1 0 99999999999 JOINT End MOTION Xscale \0 \xff , : " \\'
    for _ in range(count):
        data = CLEAN.encode()
        for _ in range(rng.randint(1, 3)):
            pattern = rng.choice([rb"\S+|\s+", rb"[-\d.]+|[^-\d.]+", rb".*\n?", rb"(?s)."])
            parts = re.findall(pattern, data) or [b""]
            at = rng.randrange(len(parts))
            others = [b"", parts[at] * 2, rng.choice(parts), rng.choice(odd.split())]
            parts[at] = rng.choice([*others, rng.randbytes(1)])
            data = b"".join(parts if rng.random() < 0.95 else parts[:at])
        yield data
