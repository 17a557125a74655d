"""Parse, call, render. Starts fast, and imports the rest only when a command needs it."""
