"""What differs between the databases: connecting, types, locks and errors."""
