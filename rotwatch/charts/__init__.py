"""Results as Plotly figures, written as plain dicts so that serving never imports Plotly."""
