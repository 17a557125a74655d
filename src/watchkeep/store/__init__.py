"""The schema, its migrations, transactions and transcripts."""
