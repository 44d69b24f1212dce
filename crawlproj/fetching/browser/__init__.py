"""Renders pages in a Chromium that has no network of its own. Import it only once a page needs that."""
