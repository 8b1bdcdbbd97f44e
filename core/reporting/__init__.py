"""Rendering of results as text, tables, charts, an HTML report and a script."""
