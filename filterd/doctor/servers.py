"""The listeners and the next hop.

`filterd proxy` and its like run whether or not they are enabled, so a server is also checked when
the config merely changes its settings. Its trouble is then a warning.
"""

import asyncio
import socket
from collections.abc import Iterator
from pathlib import Path

from filterd.addresses import Address
from filterd.config import Config, Listener, Relaying
from filterd.doctor.findings import Finding, Level, fault_if
from filterd.errors import ConfigError, FilterdError
from filterd.frontends.smtp import LmtpServer, ProxyServer
from filterd.frontends.smtp.next_hop import NextHop, NextHopTlsError
from filterd.runtime.admission import check_listener

_DEFAULTS = Config()
_PROXIES = {server.name: server for server in (ProxyServer, LmtpServer)}


def check_listeners(config: Config) -> Iterator[Finding]:
    in_use = {name: it for name, it in config.listeners.items() if it != getattr(_DEFAULTS, name)}
    if config.metrics.listen:
        in_use["metrics"] = Listener(config.metrics.listen, enabled=True)
    if not in_use:
        yield Finding(Level.SKIPPED, "servers", "none is set up")
    taken: dict[Address, str] = {}
    for name, listener in in_use.items():
        address = listener.listen
        if listener.enabled and address.port != 0 and taken.setdefault(address, name) != name:
            text = f"{name}.listen is {address}, and so is {taken[address]}.listen"
            yield Finding(Level.FAULT, name, text, "Give each an address of its own.")
        else:
            yield _listener(name, listener, config)
    yield from _console(config)


def _console(config: Config) -> Iterator[Finding]:
    if config.web.url and not config.own_domains:
        text = "no user can be sent a digest or a link"
        yield Finding(Level.WARNING, "web", text, "Name your users' domains in own_domains.")
    if config.web.url and config.web.url.is_exposed:
        text = "passwords and users' links cross the network in the clear"
        yield Finding(Level.WARNING, "web", text, "Put a TLS proxy in front, and change web.url.")


def _listener(name: str, listener: Listener, config: Config) -> Finding:
    address, level = listener.listen, fault_if(listener.enabled)
    try:
        check_listener(name, listener)
        if name in _PROXIES:
            _PROXIES[name].check(config)
    except FilterdError as error:
        return Finding(level, name, str(error), "It will not start until the config is changed.")
    if address.port is None:
        if not (folder := Path(address.host).parent).is_dir():
            text = f"there is no folder {folder} for its socket"
            advice = "Make it, unless systemd does so when the service starts."
            return Finding(Level.WARNING, name, text, advice)
    elif cause := _why_not_ours(address.host):
        advice = f"Set {name}.listen to an address of this machine."
        return Finding(level, name, f"it cannot listen on {address}: {cause}", advice)
    networks = ", ".join(str(network.addresses) for network in listener.client_networks)
    text = f"{address}, for clients " + (f"in {networks}" if networks else "on this machine")
    return Finding(Level.OK, name, text + ("" if listener.enabled else " (not enabled)"))


def _why_not_ours(host: str) -> str | None:
    """Binds a spare port, because a running filterd holds the real one."""
    cause = None
    try:
        for family, kind, _, _, place in socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM):
            try:
                with socket.socket(family, kind) as probe:
                    probe.bind(place)
                    return None
            except OSError as error:
                cause = error.strerror
    except (OSError, UnicodeError):
        return "the name is unknown"
    return cause


def check_next_hop(config: Config) -> Iterator[Finding]:
    given = {name: server.settings_in(config) for name, server in _PROXIES.items()}
    if not (in_use := {name: it for name, it in given.items() if it != getattr(_DEFAULTS, name)}):
        yield Finding(Level.SKIPPED, "next hop", "the proxy is not set up; --relay tries one")
    for name, settings in in_use.items():
        yield from _next_hop(name, settings)


def _next_hop(name: str, proxy: Relaying) -> Iterator[Finding]:
    try:
        extensions = asyncio.run(NextHop(proxy).probe())
    except FilterdError as error:
        advice = f"Start the server that takes mail back from filterd, or correct {name}.relay."
        if isinstance(error, NextHopTlsError | ConfigError):
            advice = (
                "It needs STARTTLS, with a certificate for that name which the system or "
                f"{name}.relay_ca trusts. On a network that you trust, set relay_tls to never."
            )
        yield Finding(fault_if(proxy.enabled), "next hop", f"{proxy.relay}: {error}", advice)
        return
    offered = " ".join(sorted(extensions)) or "no extensions"
    yield Finding(Level.OK, "next hop", f"{proxy.relay} answers, and offers {offered}")
    if "8BITMIME" not in extensions:
        text = "it does not offer 8BITMIME, and filterd passes 8-bit mail on as it is"
        yield Finding(Level.WARNING, "next hop", text, "Turn 8BITMIME on at the next hop.")
