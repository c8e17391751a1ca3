"""SQL over a workspace's data files, in a DuckDB worker process."""
