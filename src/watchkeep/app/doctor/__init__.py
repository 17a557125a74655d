"""`watchkeep doctor`: go or no-go for tonight, found out without changing anything of the user's."""
