"""`filterd lmtp`"""

import click

from filterd.addresses import Address
from filterd.cli.options import ADDRESS, Settings, with_device, with_settings
from filterd.frontends.daemon import Daemon
from filterd.frontends.smtp import LmtpServer


@click.command()
@click.option(
    "--listen", type=ADDRESS, metavar="HOST:PORT|unix:PATH", help="[default: 127.0.0.1:10028]"
)
@click.option(
    "--relay", type=ADDRESS, metavar="HOST:PORT|unix:PATH", help="[default: unix:/run/dovecot/lmtp]"
)
@with_settings
@with_device
def lmtp(settings: Settings, listen: Address | None, relay: Address | None) -> None:
    """Filter mail for each recipient, on its way to Dovecot's LMTP."""
    Daemon(settings.overriding("lmtp", listen=listen, relay=relay).load).run([LmtpServer])
