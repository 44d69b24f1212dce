"""Sessions on sites that need a login: forms, the signs of an ended session, tokens, and links that act."""
