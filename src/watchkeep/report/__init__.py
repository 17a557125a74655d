"""Read models: the board as people and programs see it."""
