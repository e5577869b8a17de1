"""`filterd milter`"""

import click

from filterd.addresses import Address
from filterd.cli.options import ADDRESS, Settings, with_settings
from filterd.frontends.daemon import Daemon
from filterd.frontends.milter import MilterServer


@click.command()
@click.option("--listen", type=ADDRESS, metavar="ADDRESS", help="HOST:PORT or unix:PATH.")
@with_settings
def milter(settings: Settings, listen: Address | None) -> None:
    """Filter mail for Postfix or Sendmail, as a milter."""
    Daemon(settings.overriding("milter", listen=listen).load).run([MilterServer])
