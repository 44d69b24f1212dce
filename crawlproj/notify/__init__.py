"""Empties the outbox: feed entries and digests, to any service."""
