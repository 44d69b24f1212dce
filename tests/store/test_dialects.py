"""A statement means the same on each database, however it is laid out."""

from crawlproj.store.database import batch


def test_line_breaks_and_comments_hide_no_word_from_a_dialect(history):
    history.run({"": "<p>One"})
    query = f"""SELECT 'a  --  b' FROM urls CROSS  -- it's a comment
        JOIN copies
        USING (url_id) WHERE url NOT
        IN {batch("others", "url")} AND error IS NOT
        DISTINCT  FROM NULL AND url IS DISTINCT
        FROM error LIMIT
        ALL"""
    assert history.db.column(query, others=["x"]) == ["a  --  b"]
