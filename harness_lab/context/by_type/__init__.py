"""Context by file type: a schema for tables, passages for documents, a function for code."""
