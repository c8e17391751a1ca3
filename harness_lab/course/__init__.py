"""Exercises, homework, slides, the course map, and copying and recording lessons."""
