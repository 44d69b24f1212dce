"""The commands, each thin and named after its module. Scrapy imports them all at start-up."""
