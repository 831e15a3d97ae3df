"""Travel, Stride and Orientation, which are planned together."""
