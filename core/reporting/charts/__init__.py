"""Charts: `plot_*` functions return a plotly figure, and `render_*` functions an HTML string."""
