"""Runs and checks on other machines, each in a Ray actor. Only `driver` imports Ray, in a process of its own."""
