"""The leakage audit as a detector: planted dependence and independent controls in real tables."""
