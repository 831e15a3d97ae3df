"""Write a character and its clips to the files that game engines read."""
