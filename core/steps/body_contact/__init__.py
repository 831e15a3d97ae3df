"""Body Contact: keep the skin out of the floor and of itself, and keep its touches."""
