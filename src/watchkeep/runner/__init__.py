"""One run on one machine. Takes commands and gives observations; knows no database."""
