"""The check functions and hints of each lesson. The solutions are in `solutions/`."""
