"""One module for each question about a dataset, each with a frozen result."""
