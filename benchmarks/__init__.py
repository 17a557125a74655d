"""Benchmarks. Each module here that defines `measure(folder)` is one; `python -m benchmarks [NAME]...` runs them."""
