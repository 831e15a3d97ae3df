"""Export characters and their clips."""
