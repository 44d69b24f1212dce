"""Reports on the link graph: broken links, redirects and orphans."""
