"""Convert a notebook to a slide deck."""
