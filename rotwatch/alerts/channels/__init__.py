"""One module for each kind of channel, listed in `registry.py`."""
