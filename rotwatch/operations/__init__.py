"""What running a server needs: health, metrics, request logs and outages."""
