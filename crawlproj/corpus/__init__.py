"""Exports of the live pages: JSON Lines, CSV, WARC and a Markdown folder."""
