"""Clean Up: mend a rough capture before anything is measured of it."""
