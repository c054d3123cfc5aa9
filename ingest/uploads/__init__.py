"""Imports from a browser: held in the database, previewed, then read by any node."""
