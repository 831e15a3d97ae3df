"""Pictures of characters, rendered in a scene of their own."""
