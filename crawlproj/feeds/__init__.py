"""RSS, Atom and JSON feeds: polling them, telling which entries are new, and managing the list."""
