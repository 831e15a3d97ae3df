"""Run the motion stack that is stored on an armature, and own its result."""
