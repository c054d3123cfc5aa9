"""The alert detector. Live checks and backtests both run `watch.advance`."""
