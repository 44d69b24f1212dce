"""The pages of a shop in one template, for tests of what is content and what is not."""

import random

NAMES = [f"tea{number}" for number in range(12)]
LOOKS = {
    "boxes": "<div class=t>{menu}</div><div class=m><div class=l>{content}</div>"
    "<div class=r>{side}</div></div><div class=b>{footer}</div>",
    "landmarks": "<header>{menu}</header><main><article>{content}</article><aside>{side}</aside></main>"
    "<footer>{footer}</footer>",
    "unnamed": "<div>{menu}</div><div>{content}</div><div>{side}</div><div>{footer}</div>",
    "table": "<table><tr><td><div>{menu}</div><div>{side}</div></td><td>{content}</td></tr></table>"
    "<p>{footer}</p>",
    "flat": "{menu}<p>{side}</p>{content}{footer}",
}


def content_of(name):
    chance = random.Random(name)
    words = " ".join("".join(chance.choices("aeioukmnprst", k=6)) for _ in range(60))
    ending = "<p>In stock</p><p>Steep for 3 minutes.</p>"
    return f"<h1>All about {name}</h1><h2>Description</h2><p>{words}</p>{ending}"


def shop_page(name, look="boxes", content=None, version="1.0", **parts):
    usual = {
        "menu": '<a href="/">Home</a> <a href="/tea0">Offers</a>',
        "side": "Questions? Ring us.",
        "footer": "© Kettle, built on 3 May",
    }
    body = LOOKS[look].format(content=content or content_of(name), **usual | parts)
    return f"<!doctype html><title>{name} | Kettle {version}</title><body>{body}"


def shop(names=NAMES, **parts):
    return {name: shop_page(name, **parts) for name in names}
