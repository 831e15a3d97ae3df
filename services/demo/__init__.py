"""Characters and a walk made in code, for the demo and the tests."""
