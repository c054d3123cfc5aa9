"""Test and build logs: their summaries, and whether one has been read before."""
