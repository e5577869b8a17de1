"""`filterd serve`"""

from collections.abc import Callable

import click

from filterd.cli.options import Settings, with_device, with_settings
from filterd.errors import ConfigError
from filterd.frontends.daemon import Daemon, Service
from filterd.frontends.milter import MilterServer
from filterd.frontends.smtp import LmtpServer, ProxyServer
from filterd.frontends.spamd import SpamdServer
from filterd.frontends.watch import Watcher


def _console(daemon: Daemon) -> Service:
    from filterd.web.console import Console  # a filter without one need not load a web server

    return Console(daemon)


def _imap_watcher(daemon: Daemon) -> Service:
    from filterd.frontends.imap import ImapWatcher

    return ImapWatcher(daemon)


# By the name of each one's section in the config.
SERVERS: dict[str, Callable[[Daemon], Service]] = {
    "proxy": ProxyServer,
    "lmtp": LmtpServer,
    "milter": MilterServer,
    "spamd": SpamdServer,
    "web": _console,
}


@click.command()
@with_settings
@with_device
def serve(settings: Settings) -> None:
    """Run every server that the config enables, on one loaded model."""
    daemon = Daemon(settings.load)
    config = daemon.config
    services = [SERVERS[name] for name, listener in config.listeners.items() if listener.enabled]
    if config.watch.maildirs:
        services.append(Watcher)
    if config.imap.accounts:
        services.append(_imap_watcher)
    if not services:
        switches = ", ".join(f"{name}.enabled" for name in SERVERS)
        raise ConfigError(
            f"nothing to serve: in the config, set {switches}, watch.maildirs or imap.accounts"
        )
    daemon.run(services)
