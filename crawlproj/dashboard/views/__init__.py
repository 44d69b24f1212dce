"""One module for each section. A view takes a `RequestContext`."""
