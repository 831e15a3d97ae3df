"""Control rigs: find what moves each bone of the body, and pose that in its place."""
