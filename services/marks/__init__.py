"""The marks of a stack: as a script gives them, as they are stored, and as they are edited."""
