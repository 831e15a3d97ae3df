"""Objects around a character: paths, terrain, and what moves them."""
