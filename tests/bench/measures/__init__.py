"""A measure takes a system and a `Plan`, and returns its figures. The first figure is the score."""
