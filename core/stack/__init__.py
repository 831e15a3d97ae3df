"""The motion stack: its table of steps, its recipe, and running it."""
