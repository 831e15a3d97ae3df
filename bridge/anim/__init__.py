"""Actions, keys and poses, to and from clips."""
