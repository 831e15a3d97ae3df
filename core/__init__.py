"""The maths, on numpy alone. Arrays have frames on the leading axis; space is Z-up world space."""
