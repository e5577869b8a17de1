"""`filterd proxy`"""

import click

from filterd.addresses import Address
from filterd.cli.options import ADDRESS, Settings, with_device, with_settings
from filterd.frontends.daemon import Daemon
from filterd.frontends.smtp import ProxyServer


@click.command()
@click.option(
    "--listen", type=ADDRESS, metavar="HOST:PORT|unix:PATH", help="[default: 127.0.0.1:10025]"
)
@click.option(
    "--relay", type=ADDRESS, metavar="HOST:PORT|unix:PATH", help="[default: 127.0.0.1:10026]"
)
@with_settings
@with_device
def proxy(settings: Settings, listen: Address | None, relay: Address | None) -> None:
    """Filter mail on its way between two SMTP servers."""
    Daemon(settings.overriding("proxy", listen=listen, relay=relay).load).run([ProxyServer])
