"""Add motion to the nodes of a glTF, VRM or FBX file, as a game engine will play it."""
