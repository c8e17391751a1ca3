"""The `harness-lab` command. Each command defers its imports, so that `--help` is fast."""
