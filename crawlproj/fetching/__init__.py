"""Making requests: the request builder, conditional GET, host queues and pacing, and robots.txt."""
