"""Read control rigs, key their controls, and see what they then do."""
