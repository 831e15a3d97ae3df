"""Radial basis function pose drivers: the solver, and its compiler to simple expressions."""
