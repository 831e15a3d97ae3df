"""What is saved in a .blend."""
