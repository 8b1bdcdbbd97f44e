"""Splitters, cross-validation, tuning and confidence intervals."""
