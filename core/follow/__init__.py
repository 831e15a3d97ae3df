"""Retarget the current frame alone, for many characters at once."""
