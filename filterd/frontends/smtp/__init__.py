"""The SMTP and LMTP proxy. It says 250 only after the next hop has, or the quarantine is synced."""

from filterd.frontends.smtp.server import LmtpServer, ProxyServer

__all__ = ["LmtpServer", "ProxyServer"]
