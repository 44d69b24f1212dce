"""What the commands share: how they start, print and fail."""
