"""Running solvers on tasks, scoring their traces, and reporting confidence intervals."""
