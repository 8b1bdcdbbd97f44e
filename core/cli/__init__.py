"""The `splitlab` command."""
