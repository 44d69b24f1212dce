"""The commands, each thin and named after its module. `scrapy` imports them all at start-up."""
