"""A real Prosody on loopback, without offline storage, and real clients of it."""

import asyncio
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack

import trustme
from slixmpp import ClientXMPP

from tests.support.web import wait_until

DOMAIN = "rss.home.test"
SECRET = "component-s3cret"
PASSWORD = "account-passw0rd"
_ACCOUNTS = {"home.test": ["admin", "ann", "bot"], "other.test": ["bob", "eve"]}
_CONFIGURATION = """
run_as_root = true
data_path = "{folder}"
certificates = "{folder}"
log = {{ info = "{folder}/log" }}
modules_enabled = {{ "roster", "saslauth", "tls" }}
modules_disabled = {{ "s2s", "s2s_auth_certs", "offline" }}
authentication = "internal_plain"
ssl = {{ key = "{folder}/tls.pem", certificate = "{folder}/tls.pem" }}
interfaces = {{ "127.0.0.1" }}
c2s_ports = {{ {port} }}
component_interfaces = {{ "127.0.0.1" }}
component_ports = {{ {component_port} }}
VirtualHost "home.test"
VirtualHost "other.test"
Component "{domain}"
    component_secret = "{secret}"
"""


class Prosody:
    def __init__(self, folder):
        self.port, self.component_port = _free_ports(2)
        self._loop = asyncio.new_event_loop()
        self._users = []
        self._configuration = folder / "prosody.cfg.lua"
        for host, names in _ACCOUNTS.items():
            accounts = folder / host.replace(".", "%2e") / "accounts"
            accounts.mkdir(parents=True)
            for name in names:
                (accounts / f"{name}.dat").write_text(f'return {{ password = "{PASSWORD}" }}')
        certificate = trustme.CA().issue_cert(*_ACCOUNTS)
        certificate.private_key_and_cert_chain_pem.write_to_path(folder / "tls.pem")
        ports = {"port": self.port, "component_port": self.component_port}
        self._configuration.write_text(
            _CONFIGURATION.format(folder=folder, domain=DOMAIN, secret=SECRET, **ports)
        )

    def start(self):
        command = ["prosody", "-F", "--config", self._configuration]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_until(lambda: _is_listening(self.port) and _is_listening(self.component_port))

    def stop(self):
        self._process.kill()
        self._process.wait()

    def log_in(self, jid):
        self._users.append(User(jid, self.port, self._loop))
        return self._users[-1]

    def close(self):
        self.stop()
        self._loop.run_until_complete(self._end_clients())
        self._loop.close()

    async def _end_clients(self):
        for user in self._users:
            user.client.abort()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


class User:
    """The clients' loop runs only while a test waits for one of them."""

    def __init__(self, jid, port, loop):
        self.messages, self.presences = [], []
        self._run = loop.run_until_complete
        self.client = self._run(self._connect(jid, port))

    async def _connect(self, jid, port):
        unchecking = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        unchecking.check_hostname, unchecking.verify_mode = False, ssl.CERT_NONE
        client = ClientXMPP(jid, PASSWORD, sasl_mech="PLAIN", ssl_context=unchecking)
        client.enable_direct_tls = False
        client.register_plugin("xep_0055", {"provide_search": False})
        client.register_plugin("xep_0077")
        client.add_event_handler("message", self.messages.append)
        client.add_event_handler("message_error", self.messages.append)
        client.add_event_handler("presence", self.presences.append)
        client.connect("127.0.0.1", port)
        await client.wait_until("session_start", 60)
        await client.get_roster()
        client.send_presence()
        await client.get_roster()
        return client

    def wait_until(self, condition):
        deadline = time.monotonic() + 60
        while not (result := condition()):
            assert time.monotonic() < deadline, f"waited in vain: {self.messages} {self.presences}"
            self._run(asyncio.sleep(0.02))
        return result

    def log_out(self):
        self._run(self.client.disconnect())

    def subscribe(self, name):
        self.client.send_presence_subscription(f"{name}@{DOMAIN}")

    def seen(self, name):
        """The type or show, and the text, of each presence from a feed."""
        from_feed = (each for each in self.presences if each["from"] == f"{name}@{DOMAIN}")
        return [(each["type"], each["status"]) for each in from_feed]

    def await_presence(self, name, kind, text=""):
        def latest():
            return [shown for was, shown in self.seen(name)[-1:] if was == kind and text in shown]

        return self.wait_until(latest)[0]

    def entries(self, name):
        return [each["body"] for each in self.messages if each["from"] == f"{name}@{DOMAIN}"]

    def await_titles(self, name, count):
        self.wait_until(lambda: len(self.entries(name)) >= count)
        return [body.partition("\n")[0] for body in self.entries(name)]

    def say(self, text):
        """Returns the gateway's answer, or the condition of its error."""
        self.messages[:] = [each for each in self.messages if each["from"] != DOMAIN]
        self.client.send_message(DOMAIN, text, mtype="chat")
        answer, *_ = self.wait_until(lambda: [each for each in self.messages if each["from"] == DOMAIN])
        return answer["error"]["condition"] if answer["type"] == "error" else answer["body"]

    def ask(self, query, name=None, **answers):
        """Submits a form if there are answers. Raises IqError."""
        to = f"{name}@{DOMAIN}" if name else DOMAIN
        request = self.client.make_iq(ito=to, itype="set" if answers else "get")
        request.enable(query)
        for field, value in answers.items():
            request[query]["form"]["type"] = "submit"
            request[query]["form"].add_field(field, value=value)
        return self._run(request.send(timeout=60))[query]


def _free_ports(count):
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in listeners]


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
