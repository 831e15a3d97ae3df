"""What a skeleton is: its body, reference pose, soles, names and symmetry."""
