import pytest


@pytest.fixture
def show(chromium, tmp_path):
    """Opens a page, which must then neither fail, nor break its policy, nor load anything."""
    path = tmp_path / "shown.html"

    def opened(page, width=1280):
        chromium.resize(width)
        path.write_bytes(page)
        chromium.open(path)
        return chromium

    yield opened
    assert chromium.events("Runtime.exceptionThrown", "Log.entryAdded") == []
    requests = chromium.events("Network.requestWillBeSent")
    assert [request["request"]["url"] for request in requests] == [path.as_uri()]
