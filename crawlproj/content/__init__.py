"""Reading a body: its document, its links, its Markdown, and the template that a site puts around it."""
