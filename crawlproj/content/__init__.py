"""Reading a body: HTML and its links, visible text, PDFs and Markdown."""
