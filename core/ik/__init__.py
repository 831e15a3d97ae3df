"""Goals, the motion that carries them, and the one solver that meets them."""
