"""The parsers behind the built-in file tools. Each returns the correct value or raises."""
