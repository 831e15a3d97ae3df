"""The steps of the motion stack. Each edits poses and sets goals."""
