"""`scrapy serve`: finds the work that is due in the store, and hands it to child processes."""
