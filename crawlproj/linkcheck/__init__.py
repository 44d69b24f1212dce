"""`scrapy linkcheck`: the `site` spider and the link report, run over folders, files and URLs."""
