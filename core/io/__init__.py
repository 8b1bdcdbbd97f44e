"""Read files and in-memory data into a Table."""
