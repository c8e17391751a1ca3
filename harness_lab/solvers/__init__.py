"""Solvers composed of other solvers, and helpers for classification prompts."""
