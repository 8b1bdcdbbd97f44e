"""The leakage audit: duplicate rows, groups, time order and the findings on them."""
