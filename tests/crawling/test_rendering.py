"""Pages that need JavaScript, in Chromium."""

import json
import os
import signal
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.apps import from_npm, require_a_browser, script, shell
from tests.support.cli import NO_RETRIES, setting, site_command
from tests.support.web import Reply, Web, moved, page, robots, wait_until

FILL = "fetch('/data' + location.pathname).then(r => r.text()).then(text => app.innerHTML = text);"
VUE_APP = """
const Tea = {
  data: () => ({tea: null}),
  async created() { this.tea = await (await fetch(`/api/${this.$route.params.name}.json`)).json() },
  template: `<main v-if="tea"><h1>{{ tea.name }}</h1><p>{{ tea.text }}</p></main><p v-else>Loading…</p>`,
};
const Home = {template: `<h1>Teas</h1><p>All that we sell.</p>
  <router-link v-for="name in ['assam', 'sencha']" :to="'/teas/' + name">{{ name }}</router-link>`};
const routes = [{path: '/', component: Home}, {path: '/teas/:name', component: Tea}];
Vue.createApp({template: '<router-view/>'})
  .use(VueRouter.createRouter({history: VueRouter.createWebHistory(), routes})).mount('#app');
"""


@pytest.fixture(autouse=True)
def _browser():
    require_a_browser()


def changes(cli, web):
    """Those since the last call."""
    rows = map(json.loads, cli.run("changes", "--json", "--cursor", "test").stdout.splitlines())
    return sorted((row["kind"], row["url"].removeprefix(web.origin)) for row in rows)


def text_of(cli, url):
    return cli.run("show", "--text", url).stdout


def errors(cli, web):
    rows = cli.sql("SELECT url, error FROM urls WHERE error IS NOT NULL")
    return {url.removeprefix(web.origin): error for url, error in rows}


def test_docsify(cli, web):
    web.replies = {
        "/": shell("", "/docsify.js"),
        "/docsify.js": from_npm("docsify/lib/docsify.min.js"),
        "/README.md": Reply(
            "# Teas\n\n## Kinds\n\nSee [Assam](assam.md?id=brewing) and [Sencha](green/sencha.md)."
        ),
        "/assam.md": Reply("# Assam\n\nA black tea.\n\n## Brewing\n\nSteep it for 5 minutes. Go [home](/)."),
        "/green/sencha.md": Reply("# Sencha\n\nA green tea from Japan."),
    }
    cli.crawl(web.home)
    assert changes(cli, web) == [("new", "/"), ("new", "/#/assam"), ("new", "/#/green/sencha")]
    assert web.paths().count("/docsify.js") == 1
    assert f"{web.home}#/assam?id=brewing" in cli.run("search", "steep").stdout
    cli.run("export", "--format", "markdown", "out")
    files = sorted(
        str(Path(*each.parts[each.parts.index("out") + 2 :])) for each in cli.folder.glob("out/*/**/*.md")
    )
    assert files == ["assam.md", "green/sencha.md", "index.md"]
    assert f"({web.home}#/assam?id=brewing)" in next(cli.folder.glob("out/*/index.md")).read_text()

    web.replies["/assam.md"].body = web.replies["/assam.md"].body.replace("5 minutes", "4 minutes")
    del web.replies["/green/sencha.md"]
    cli.crawl(web.home, max_age=0)
    assert changes(cli, web) == [("changed", "/#/assam"), ("gone", "/#/green/sencha")]


def test_a_vue_app(cli, web):
    def tea(name, text):
        return Reply(json.dumps({"name": name, "text": text}))

    app = shell(VUE_APP, "/vue.js", "/router.js")
    web.replies = dict.fromkeys(["/", "/teas/assam", "/teas/sencha"], app) | {
        "/vue.js": from_npm("vue/dist/vue.global.prod.js"),
        "/router.js": from_npm("vue-router/dist/vue-router.global.prod.js"),
        "/api/assam.json": tea("Assam", "A bag of this black tea costs 4.50."),
        "/api/sencha.json": tea("Sencha", "A green tea from Japan."),
    }
    cli.crawl(web.home)
    assert changes(cli, web) == [("new", "/"), ("new", "/teas/assam"), ("new", "/teas/sencha")]
    assert web.paths() == sorted(web.replies)

    web.replies["/api/assam.json"] = tea("Assam", "A bag of this black tea costs 4.90.")
    web.replies["/api/sencha.json"] = Reply(status=500)
    cli.crawl(web.home, *NO_RETRIES, max_age=0)
    assert changes(cli, web) == [("changed", "/teas/assam")]
    assert "sencha.json failed: it answers 500" in errors(cli, web)["/teas/sencha"]
    assert "from Japan" in text_of(cli, web / "teas/sencha")


def test_when_a_page_has_settled(cli, web, elsewhere):
    elsewhere.otherwise = Reply(status=503)
    shells = {
        "/late": shell("setTimeout(() => app.innerHTML = '<p>Worth the wait', 1200)"),
        "/clock": shell(
            """app.innerHTML = '<p>It is <b id=now></b>';
            setInterval(() => now.textContent = new Date().toISOString(), 50)"""
        ),
        "/noisy": shell(
            """app.innerHTML = '<p>In spite of it all'; alert(1); fetch('/analytics/hit');
            setInterval(() => fetch('/poll?t=' + Date.now()), 50)""",
            elsewhere / "widget.js",
        ),
        "/shadow": shell(
            """app.innerHTML = '<i>slotted</i>';
            app.attachShadow({mode: 'open'}).innerHTML = '<p>Shadow and <slot></slot> text'"""
        ),
        "/spinner": shell(
            """app.innerHTML = '<p>Some tea<p class=spinner id=part>';
            setTimeout(() => part.outerHTML = '<p>After the timer', 1200)"""
        ),
        "/worker": shell(
            """app.innerHTML = '<p>Other tea<p id=part>Loading...';
            new Worker('/worker.js').onmessage = event => part.textContent = event.data"""
        ),
        "/away": shell("location.replace('/late')"),
    }
    web.replies = shells | {
        "/": page(*shells, "/#/no-route", text="Static"),
        "/analytics/hit": Reply(status=500),
        "/worker.js": script("setTimeout(() => fetch('/part').then(r => r.text()).then(postMessage), 300)"),
        "/part": Reply("From the worker"),
    }
    cli.crawl(web.home)
    assert errors(cli, web) == {}
    assert cli.working(web) == ["/", "/clock", "/late", "/noisy", "/shadow", "/spinner", "/worker"]
    assert cli.cell(web / "away", "status_code") == 302
    assert "Worth the wait" in text_of(cli, web / "late")
    assert "After the timer" in text_of(cli, web / "spinner")
    assert "From the worker" in text_of(cli, web / "worker")
    assert not any(map(str.isdigit, text_of(cli, web / "clock")))
    assert "Shadow and slotted text" in text_of(cli, web / "shadow")


def test_watched_routes_and_inputs_that_fail(cli, web, elsewhere):
    code = f"""document.cookie = 'route=' + location.hash.slice(2) + ';path=/';
        const text = url => fetch(url).then(r => r.ok ? r.text() : '', () => '');
        const parts = {{
            '#/price': () => text('{elsewhere / "price"}'),
            '#/chunk': () => import('/chunk.js').then(module => module.default, () => ''),
            '#/cookie': () => text('{elsewhere / "price"}').then(() => text('/echo')),
        }};
        parts[location.hash]().then(part => app.innerHTML = `<p>All about our tea.<p>${{part}}<aside>Ad`)"""
    web.replies = {
        "/": moved("/app/"),
        "/static": page(text="No script"),
        "/app/": shell(code),
        "/chunk.js": script("export default 'It is black.'"),
        "/echo": lambda seen: Reply(f"Sent {seen.headers['Cookie']}"),
    }
    elsewhere.replies = {"/price": Reply("It costs 4.50.", headers={"Access-Control-Allow-Origin": "*"})}
    rows = [f"{web.home}#/price,", f"{web.home}app/#/chunk,", f"{web.home}app/#/cookie,p + p"]
    rows.append(f"{web.home}static#/part,")
    (cli.folder / "list.csv").write_text("\n".join(["url,select", *rows]))
    cli.run("crawl", "site", "-a", "urls=list.csv")
    assert cli.cell(web / "static", "content_type") == "text/html"
    assert "4.50" in text_of(cli, web / "app/#/price")
    assert "Sent route=cookie" in text_of(cli, web / "app/#/cookie")
    changes(cli, web)

    elsewhere.replies["/price"] = Reply(status=503)
    web.replies["/chunk.js"] = web.replies["/app/"]
    web.replies["/app/"] = shell(code.replace("our tea", "teas"))
    cli.run("crawl", "site", "-a", "max_age=0", *NO_RETRIES)
    assert changes(cli, web) == []
    assert sorted(errors(cli, web)) == ["/app/#/chunk", "/app/#/price"]


def test_a_page_that_never_settles_fails_unless_wait_for_overrules_that(cli, web):
    web.replies = {"/": shell("setInterval(() => app.innerHTML += '<p>More', 20)")}
    assert "did not settle within 1 s" in cli.crawl(web.home, *setting(CRAWL_RENDER_TIMEOUT=1), exits=3)
    cli.crawl(web.home, wait_for="#app p", max_age=0)
    assert "More" in text_of(cli, web.home)


def test_a_page_is_held_to_the_rules_of_the_crawl(cli, web, elsewhere):
    """`web` is the proxy too, so it can serve a page from a name that is not a private one."""
    (cli.folder / "secret.txt").write_text("SECRET")
    private = elsewhere.origin
    code = f"""
        const tries = ['{private}/fetch', '/redirect', '/forbidden', 'file://{cli.folder}/secret.txt']
            .map(url => fetch(url).then(r => r.text(), () => 'refused'));
        tries.push(new Promise(done => new WebSocket('{private.replace("http", "ws")}/socket').onerror =
            () => done('refused')));
        tries.push(new Promise(done => new Worker(URL.createObjectURL(new Blob([`fetch('{private}/worker')
            .then(() => postMessage('read'), () => postMessage('refused'))`])))
            .onmessage = event => done(event.data)));
        window.open('{private}/popup'); navigator.sendBeacon('{private}/beacon');
        Promise.all(tries).then(all => app.innerHTML = `<p>${{all.join(' ')}}</p><img src="/image.png">
            <iframe src="{private}/frame"></iframe><link rel=prefetch href="{private}/prefetch">`);"""
    site = "http://teas.invalid"
    web.replies = {
        f"{site}/": shell(code, f"{private}/script.js"),
        f"{site}/redirect": moved(f"{private}/hop"),
        f"{site}/robots.txt": robots("Disallow: /forbidden"),
    }
    cli.env |= {"http_proxy": web.origin, "no_proxy": "127.0.0.2"}
    cli.crawl(f"{site}/")
    assert " ".join(["refused"] * 6) in text_of(cli, f"{site}/")
    assert elsewhere.log == []
    assert web.paths() == [f"{site}/", f"{site}/redirect"]


def test_a_page_with_a_login_reads_but_does_not_act(cli, web, elsewhere):
    code = f"""
        const post = (url, query) => fetch(url, {{method: 'POST', body: JSON.stringify({{query}})}});
        post('/act', 'mutation {{ markAsRead }}').catch(() => null);
        fetch('/item', {{method: 'DELETE'}}).catch(() => null);
        fetch('{elsewhere / "other"}').catch(() => null);
        post('/graphql', 'query {{ teas }}').then(r => r.text())
            .then(text => app.innerHTML = text + localStorage.user);"""
    web.replies = {"/": shell(code), "/graphql": Reply("<p>For members only, such as ")}
    saved = [{"origin": web.origin, "localStorage": [{"name": "user", "value": "Ann"}]}]
    (cli.folder / "state.json").write_text(json.dumps({"cookies": [], "origins": saved}))
    cli.crawl(web.home, header="Authorization: Bearer secret", cookies="state.json")
    assert "For members only, such as Ann" in text_of(cli, web.home)
    requests = web.requests()
    assert sorted(seen.path for seen in requests) == ["/", "/graphql"]
    assert all(seen.headers["Authorization"] for seen in requests)
    assert [seen.headers["Authorization"] for seen in elsewhere.requests()] == [None]


def test_an_old_shell_is_rendered_without_an_edit_and_no_browser_loses_nothing(cli, web):
    web.replies = {"/": shell(FILL), "/data/": Reply("<p>Assam is a black tea.")}
    cli.crawl(web.home, render="never")
    assert web.paths() == ["/"]
    # As release 0.1 left it.
    cli.sql("UPDATE sites SET options = '{}', view_hash = ''")
    cli.sql("UPDATE copies SET heading = NULL, etag = '\"old\"'")
    web.replies["/"].headers["ETag"] = '"old"'
    cli.crawl(web.home, max_age=0)
    assert [seen.status for seen in web.requests()] == [304, 200]
    assert "black tea" in text_of(cli, web.home)

    (cli.folder / "hidden").mkdir()
    (cli.folder / "hidden" / "playwright.py").write_text("raise ImportError")
    cli.env["PYTHONPATH"] += f":{cli.folder / 'hidden'}"
    assert (
        "needs the browser extra: " in cli.run(*site_command(web.home, max_age=0), fresh=True, exits=3).stderr
    )
    assert "black tea" in text_of(cli, web.home)

    cli.crawl(web.home, max_age=0, render="never")
    assert "black tea" not in text_of(cli, web.home)
    assert changes(cli, web) == [("new", "/")]


def descendants(pid):
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(status.read_text().rpartition(")")[2].split()[1]) == pid:
                found += [int(status.parent.name), *descendants(int(status.parent.name))]
    return found


def command_of(pid):
    """It is empty for a process that has ended."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text()
    return ""


def test_a_crashed_browser_is_started_again_and_none_outlives_a_kill(cli):
    asked, may_answer = [], threading.Event()

    def held(seen):
        asked.append(seen.path)
        may_answer.wait()
        return script("")

    def second_page(_):
        wait_until(lambda: "crashed" in errors(cli, web).get("/first", ""))
        return shell(FILL)

    with Web("127.0.0.1") as web:
        web.replies = {"/": page("/first", "/second"), "/first": shell(FILL), "/second": second_page}
        web.replies |= {"/data/first": held, "/data/second": held}
        try:
            crawl = cli.start(*site_command(web.home))
            wait_until(lambda: asked)
            commands = {pid: command_of(pid) for pid in descendants(crawl.pid)}
            assert not any("--remote-debugging-port" in command for command in commands.values())
            browser = next(pid for pid, command in commands.items() if "--remote-debugging-pipe" in command)
            os.kill(browser, signal.SIGKILL)
            wait_until(lambda: len(asked) == 2)
            processes = descendants(crawl.pid)
            crawl.kill()
            wait_until(lambda: not any(map(command_of, processes)))
        finally:
            may_answer.set()
