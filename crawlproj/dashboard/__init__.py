"""`scrapy dashboard`: a read-only site over the same reports as the commands."""
