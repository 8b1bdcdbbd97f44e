"""Scores of predictions, along a tuning curve too, and the influence of each row on them."""
