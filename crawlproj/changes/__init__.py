"""What changed: comparing pages, the change log, versions, diffs, digests and cursors."""
