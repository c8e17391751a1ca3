"""Seeded task suites with programmatic scorers."""
