"""The verbs and the operator's commands, over HTTP and MCP."""
