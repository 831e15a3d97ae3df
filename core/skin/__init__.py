"""The shape of a body: where its skin is, and what that touches."""
