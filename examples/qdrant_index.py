"""Applies the rows of `scrapy export --sections --cursor` on standard input to a Qdrant collection."""

import json
import re
import sys
from collections import Counter
from zlib import crc32

from qdrant_client import QdrantClient, models

COLLECTION = "sections"


def embed(text: str) -> dict[str, models.Vector]:
    """A keyword vector, which needs no model. Put your embedding model here."""
    counts = Counter(crc32(word.encode()) for word in re.findall(r"\w+", text.lower()))
    return {"words": models.SparseVector(indices=list(counts), values=list(counts.values()))}


def main(folder: str) -> None:
    client = QdrantClient(path=folder)
    if not client.collection_exists(COLLECTION):
        words = models.SparseVectorParams(modifier=models.Modifier.IDF)
        client.create_collection(COLLECTION, {}, {"words": words})
    for line in sys.stdin:
        try:
            row = json.loads(line)
        except ValueError:
            # A killed export can leave half a line. The next export gives that row again.
            continue
        if row.pop("op") == "delete":
            client.delete(COLLECTION, [row["id"]])
        else:
            vector = embed(" ".join([*row["headings"], row["markdown"]]))
            client.upsert(COLLECTION, [models.PointStruct(id=row["id"], vector=vector, payload=row)])
    client.close()


if __name__ == "__main__":
    main(sys.argv[1])
