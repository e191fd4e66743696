"""Charts as pure functions: frames in, a Plotly figure out."""
