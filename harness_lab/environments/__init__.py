"""Environments: where the code of a model runs, and the files that it runs on."""
