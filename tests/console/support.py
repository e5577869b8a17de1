"""A filter with its console, and a visitor who has no browser."""

import html
import re
from contextlib import closing
from http.client import HTTPConnection
from http.cookies import SimpleCookie
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from filterd.config import load_config
from filterd.digest import link_for
from filterd.state.access import Access
from tests.support.processes import Daemon, free_port

BOB, CAT = "bob@example.test", "cat@example.test"
PASSWORD = "correct horse battery"


class Filter(Daemon):
    """`filterd serve`, with a proxy that quarantines all spam."""

    def __init__(self, folder, relay_port, path="", **settings):
        self.port, self.web_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.web_port}{path}"
        proxy = {"listen": f"127.0.0.1:{self.port}", "relay": f"127.0.0.1:{relay_port}"}
        config = {
            "workers": 1,
            "state_dir": str(folder / "state"),
            "own_domains": ["example.test"],
            "actions": {"quarantine_points": 5},
            "proxy": proxy | {"enabled": True},
            "web": {"enabled": True, "listen": f"127.0.0.1:{self.web_port}", "url": self.url},
        }
        super().__init__(folder, "serve", config=config | settings)

    @property
    def config(self):
        return load_config(self.config_file)

    def set_password(self):
        with closing(Access(self.config)) as access:
            access.set_password(PASSWORD)

    def postmaster(self):
        visitor = Visitor(self)
        assert visitor.post("/login", password=PASSWORD).status == 303
        return visitor

    def user(self, address):
        path = link_for(address, self.config).removeprefix(self.url)
        visitor = Visitor(self)
        assert visitor.post(path).status == 303
        return visitor


class Answer(NamedTuple):
    status: int
    headers: object
    source: str

    @property
    def text(self):
        return html.unescape(self.source)


class Visitor:
    def __init__(self, site):
        self._port, self._prefix = site.web_port, urlsplit(site.url).path
        self.cookies, self.headers = {}, {}

    def get(self, path, **query):
        return self.request("GET", f"{path}?{urlencode(query)}".rstrip("?"))

    def post(self, path, **form):
        """With the token that the session's pages have, unless another is given."""
        if "form_token" not in form:
            form["form_token"] = re.search(r'"form_token" value="(\w+)', self.get("/login").source)[
                1
            ]
        return self.request("POST", path, urlencode(form, doseq=True))

    def request(self, method, path, body=None):
        headers = {
            "Cookie": "; ".join(f"{name}={value}" for name, value in self.cookies.items()),
            "Content-Type": "application/x-www-form-urlencoded",
        }
        with closing(HTTPConnection("127.0.0.1", self._port, timeout=60)) as connection:
            connection.request(method, self._prefix + path, body, headers | self.headers)
            response = connection.getresponse()
            for line in response.headers.get_all("set-cookie", ()):
                self.cookies |= {name: it.value for name, it in SimpleCookie(line).items()}
            self.cookies = {name: value for name, value in self.cookies.items() if value}
            return Answer(response.status, response.headers, response.read().decode())
