"""Backup and restore of every table, in a format that belongs to neither database."""
