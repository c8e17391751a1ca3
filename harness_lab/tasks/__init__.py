"""Word lists that task suites and assignments share."""
