"""Agent = model + harness. Start with `loop.py`."""
