"""What all who make requests share: `meta` keys, awaited answers, and words for failures."""
