"""Arrays in, numbers out. Nothing here knows Django or the attempt record."""
