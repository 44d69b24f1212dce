"""The corpus, which is the documents of the crawled sites: its exports, their cursors, and search."""
