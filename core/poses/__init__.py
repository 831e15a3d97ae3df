"""Poses as channel values: flipping, mixing, moving between rigs, and catalogs."""
