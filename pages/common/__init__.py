"""State, background jobs and widgets that all pages share."""
