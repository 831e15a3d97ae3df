"""Find a humanoid to retarget, which may lack some parts."""

from collections.abc import Mapping

from ...anim.clip import Clip
from ...anim.skeleton import Skeleton
from ...math.vec import Array
from .find import find_body
from .model import Body


def find_humanoid(
    skeleton: Skeleton,
    clip: Clip | None = None,
    left: Array | None = None,
    given: Mapping[str, tuple[str, str]] | None = None,
) -> Body:
    """Find a humanoid as `find_body` does."""
    return find_body(skeleton, clip, left, given)
