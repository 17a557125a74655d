"""Every decision, as a pure function of the board, the settings and the time."""
