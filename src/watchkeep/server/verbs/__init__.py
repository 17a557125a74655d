"""The calls from a run to the board. Each is defined once here, and served over both HTTP and MCP."""
