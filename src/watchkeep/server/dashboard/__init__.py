"""The dashboard: pages that read the board. Changes go through the commands."""
