"""Remembered sites: their options, scope, frontier, sitemaps, revisit times and status."""
