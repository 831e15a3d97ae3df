"""An asset's tags, description and catalog."""

import json
from collections.abc import Iterable

from bpy.types import Action

from . import assets

NO_CATALOG = "00000000-0000-0000-0000-000000000000"


def retag(action: Action, add: Iterable[str], remove: Iterable[str] = ()) -> None:
    """Add and remove tags. Tags that differ only in case are one tag."""
    tags, gone = action.asset_data.tags, {name.casefold() for name in remove}
    for name in [tag.name for tag in tags if tag.name.casefold() in gone]:
        tags.remove(tags[name])
    for name in add:
        if name.casefold() not in {tag.name.casefold() for tag in tags}:
            tags.new(name)


def set_catalog(action: Action, key: str, path: str) -> None:
    """File an asset under a catalog's UUID, and note the path for a file that has no catalogs."""
    action.asset_data.catalog_id = key or NO_CATALOG
    noted = assets.extras(action) or {"version": 1}
    action[assets.EXTRAS] = json.dumps(noted | {"catalog": path}, ensure_ascii=False)
