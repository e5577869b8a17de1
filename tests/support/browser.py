"""Headless Chromium, driven over the DevTools protocol on a pair of pipes."""

import json
import os
import select
import subprocess
from contextlib import contextmanager

from tests.support.lab import program

_FLAGS = (
    "--headless --disable-gpu --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe"
).split()
_PATIENCE_SECONDS = 60
_KEY_CODES = {"Tab": 9, "Enter": 13, " ": 32, "ArrowRight": 39, "ArrowDown": 40}


class Browser:
    def __init__(self, profile):
        flags = [*_FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        # Chromium reads commands from descriptor 3 and answers on 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 <&- >/dev/null', "sh", program("chromium"), *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )
        self._unread, self._events, self._session = b"", [], {}
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def call(self, method, **parameters):
        command = {"id": 1, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        while "id" not in (answer := self._receive()):
            self._events.append(answer)
        assert "error" not in answer, answer
        return answer["result"]

    def open(self, place):
        """A file or a URL."""
        with self.loading():
            self.call("Page.navigate", url=place if isinstance(place, str) else place.as_uri())

    @contextmanager
    def loading(self):
        """Around what leads to a new page."""
        self._events.clear()
        yield
        while not self.events("Page.loadEventFired"):
            self._events.append(self._receive())

    def events(self, *methods):
        """Those since the page was opened."""
        return [event["params"] for event in self._events if event["method"] in methods]

    def run(self, script):
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        found = f"document.querySelectorAll({json.dumps(selector)})"
        return self.run(f"[...{found}].map((element) => element.textContent)")

    def click(self, selector):
        self.run(f"document.querySelector({json.dumps(selector)}).click()")

    def search(self, words):
        self.run("document.getElementById('search').select(); document.execCommand('delete')")
        self.call("Input.insertText", text=words)

    def focus(self, selector):
        self.run(f"document.querySelector({json.dumps(selector)}).focus()")

    def press(self, key):
        """As a keyboard does, with the browser's own response to it."""
        pressed = {"key": key, "windowsVirtualKeyCode": _KEY_CODES[key]}
        text = {"Enter": "\r", " ": " "}.get(key, "")
        self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **pressed)
        self.call("Input.dispatchKeyEvent", type="keyUp", **pressed)

    def resize(self, width, height=800):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def close(self):
        self._process.stdin.close()  # which makes it quit
        try:
            self._process.wait(_PATIENCE_SECONDS)
        finally:
            self._process.kill()
            self._process.stdout.close()

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], _PATIENCE_SECONDS)[0], "no answer"
            chunk = self._process.stdout.read(1 << 20)
            assert chunk, "Chromium has quit"
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)
