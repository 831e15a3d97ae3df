"""Motion matching: choose from a library the clips that take a character along a path."""
