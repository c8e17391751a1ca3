"""The programs that run inside the bubblewrap sandbox. They import only the standard library."""
