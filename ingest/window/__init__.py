"""Usage objects and messages to size and composition. Standard library only."""
