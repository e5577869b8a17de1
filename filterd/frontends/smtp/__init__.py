"""The SMTP proxy. It says 250 only after the next hop has, or once the quarantine has synced."""

from filterd.frontends.smtp.server import ProxyServer

__all__ = ["ProxyServer"]
