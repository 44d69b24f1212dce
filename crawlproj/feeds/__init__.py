"""Feeds: fetching them, polling them, and managing the list."""
