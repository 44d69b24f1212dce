"""All SQL, a file per subject. Nothing here knows Scrapy."""
