"""A small shop, and the chain that reads it."""
