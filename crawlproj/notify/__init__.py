"""Notifications: subscribers, the outbox of their messages, and sending those to any service."""
