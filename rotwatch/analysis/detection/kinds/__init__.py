"""One module for each kind of alert, listed in `registry.py`."""
