"""Infrastructure: errors, text formatting, worker pools, progress and atomic writes."""
