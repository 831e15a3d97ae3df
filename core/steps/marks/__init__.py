"""Marks: warp a motion so that the body, the hips or a hand lands on given places."""
