"""The rows of a watch list, each with its own name, interval, condition and target."""

from tests.support.feeds import Hook
from tests.support.web import Reply


def test_each_row_alerts_its_own_target(cli, web, elsewhere, hook, tmp_path):
    def publish(price, stock):
        body = f"<p id=price>{price} EUR</p><p id=stock>{stock}</p>"
        web.replies = {path: Reply(body) for path in ("/pot", "/cup", "/tea")}
        web.replies["/old"] = Reply(status=301, headers={"Location": "/pot"})

    def write(target):
        (tmp_path / "list.csv").write_text(
            "url;Name;max_age;select;alert_if;notify\n"
            f"{web / 'old'};Pot;1h;#price;below 1.299,00;{target}\n"
            f"{web / 'old'};Pot in stock;;#stock;;Ann Smith\n"
            f"{web / 'cup'};Cup;1h;;above 2000;{hook.url}\n"
            f"{web / 'tea'};Tea;;;;\n"
        )

    own, mistyped = Hook(elsewhere, "/own"), Hook(elsewhere, "/mistyped")
    mistyped.refuses = lambda _: True
    write(mistyped.url)
    publish("1.350,00", "Sold out")
    said = cli.crawl(urls="list.csv", notify=hook.url)
    assert "notify is no Apprise URL in 1 row" in said
    publish("1.250,00", "Sold out")
    cli.let_pass("2 hours")
    said += cli.crawl(None, "-L", "DEBUG", exits=3)
    assert hook.titles() == []

    write(own.url)
    publish("1.250,00", "In stock")
    said += cli.crawl(max_age=0)
    (message,) = own.messages()
    assert message["title"] == "Pot: below 1.299,00 (1350.00 → 1250.00)"
    assert [(row["name"], row["url"]) for row in message["changes"]] == [("Pot", web / "pot")]
    (message,) = hook.messages()
    assert sorted(row["name"] for row in message["changes"]) == ["Pot in stock", "Tea"]
    assert "list.csv" not in message["title"]
    assert "hunter2" not in said + str(cli.sql("SELECT * FROM starts"))
