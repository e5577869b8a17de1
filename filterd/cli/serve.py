"""`filterd serve`"""

from collections.abc import Callable

import click

from filterd.cli.options import Settings, with_device, with_settings
from filterd.errors import FilterdError
from filterd.frontends.daemon import Daemon, Service
from filterd.frontends.milter import MilterServer
from filterd.frontends.smtp import ProxyServer
from filterd.frontends.spamd import SpamdServer
from filterd.frontends.watch import Watcher


@click.command()
@with_settings
@with_device
def serve(settings: Settings) -> None:
    """Run every server that the config enables, on one loaded model."""
    daemon = Daemon(settings.load)
    config = daemon.config
    choices: list[tuple[Callable[[Daemon], Service], bool]] = [
        (ProxyServer, config.proxy.enabled),
        (MilterServer, config.milter.enabled),
        (SpamdServer, config.spamd.enabled),
        (Watcher, bool(config.watch.maildirs)),
    ]
    if not (services := [service for service, is_enabled in choices if is_enabled]):
        raise FilterdError(
            "nothing to serve: in the config, set proxy.enabled, milter.enabled, spamd.enabled "
            "or watch.maildirs"
        )
    daemon.run(services)
