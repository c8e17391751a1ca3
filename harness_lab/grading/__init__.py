"""Define, release and grade assignments. See `docs/assignments.md` and `docs/grading.md`."""
