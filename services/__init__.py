"""The work behind the public verbs. Nothing here is public."""
