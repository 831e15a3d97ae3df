"""Files, processes, caches and bulk array access."""
