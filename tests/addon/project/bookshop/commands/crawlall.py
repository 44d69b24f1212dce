from scrapy.commands import BaseRunSpiderCommand


class Command(BaseRunSpiderCommand):
    def short_desc(self):
        return "Run several spiders in one process"

    def run(self, args, opts):
        for name in args:
            self.crawler_process.crawl(name, **opts.spargs)
        self.crawler_process.start()
