"""The tool interface, the built-in tools, approval gates and MCP."""
