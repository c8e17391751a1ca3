"""Context selection, compaction, instruction files and harness directories."""
