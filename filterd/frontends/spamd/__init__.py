"""SpamAssassin's protocol, for spamc, Exim and other clients of spamd."""

from filterd.frontends.spamd.server import SpamdServer

__all__ = ["SpamdServer"]
