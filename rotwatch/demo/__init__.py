"""Simulated projects that show what every page looks like with data."""
