"""Optimizers: functions from a harness to a better one. `docs/improve.md` describes both."""
