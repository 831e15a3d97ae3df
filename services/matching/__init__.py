"""Read a library of clips, and direct a character along a path with it."""
