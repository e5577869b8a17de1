"""Settings. `config.yaml` documents each one, and a test keeps it in step with this file."""

import os
import socket
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from filterd.addresses import (
    LOOPBACK,
    Address,
    DatabaseUrl,
    DomainName,
    Mailbox,
    NameServer,
    Network,
    SenderEntry,
    WebAddress,
    ip_address_in,
)
from filterd.dns.lists import DnsList
from filterd.dns.names import dns_name
from filterd.errors import ConfigError
from filterd.rules.checking import Site, check_rules
from filterd.rules.syntax import RequiredPoints, Rule, SpamPoints, TestPoints, check_prefix
from filterd.schema import Between, SchemaError, brief, build, is_path
from filterd.verdict import REQUIRED_POINTS

_LARGEST_FILE = 16 << 20
_Seconds = Annotated[float, Between(0.001, 86_400)]


@dataclass(frozen=True)
class Learning:
    max_messages: Annotated[int, Between(10, 1_000_000)] = 50_000
    agreeing_users: Annotated[int, Between(2, 1_000_000)] = 3
    traps: tuple[Mailbox, ...] = ()
    from_outgoing: bool = True

    def __post_init__(self) -> None:
        if paths := [trap.name for trap in self.traps if trap.name.startswith("/")]:
            raise SchemaError(f"learning.traps must hold addresses, not {paths[0]!r}")


@dataclass(frozen=True)
class Actions:
    subject_prefix: str | None = None
    quarantine_points: SpamPoints | None = None
    reject_points: SpamPoints | None = None
    on_failure: Literal["pass", "defer"] = "pass"
    deadline_seconds: _Seconds = 20.0
    outgoing: Literal["pass", "filter"] = "pass"

    def __post_init__(self) -> None:
        check_prefix(self.subject_prefix)


@dataclass(frozen=True)
class Dns:
    enabled: Literal["auto", True, False] = "auto"
    nameservers: tuple[NameServer, ...] = ()
    timeout_seconds: Annotated[float, Between(0.1, 60)] = 3.0


@dataclass(frozen=True)
class Limits:
    message_bytes: Annotated[int, Between(1024, 1 << 31)] = 100 << 20
    buffered_bytes: Annotated[int, Between(1024, 1 << 40)] = 400 << 20
    recipients: Annotated[int, Between(1, 100_000)] = 1000
    connections: Annotated[int, Between(1, 100_000)] = 1000
    idle_seconds: _Seconds = 300.0
    cpu_seconds: Annotated[float, Between(0.5, 600)] = 1.0
    memory_bytes: Annotated[int, Between(64 << 20, 1 << 40)] = 250 << 20

    def __post_init__(self) -> None:
        if self.buffered_bytes < self.message_bytes:
            raise SchemaError("limits.buffered_bytes must be at least limits.message_bytes")


@dataclass(frozen=True)
class Listener:
    listen: Address
    enabled: bool = False
    client_networks: tuple[Network, ...] = ()


@dataclass(frozen=True)
class Relaying(Listener):
    relay: Address = Address("127.0.0.1", 10026)
    xforward_networks: tuple[Network, ...] = LOOPBACK
    tls_certificate: Path | None = None
    tls_key: Path | None = None
    relay_tls: Literal["auto", "always", "never"] = "auto"
    relay_ca: Path | None = None
    relay_timeout_seconds: _Seconds = 60.0


@dataclass(frozen=True)
class Proxy(Relaying):
    listen: Address = Address("127.0.0.1", 10025)
    before_queue: bool = False


@dataclass(frozen=True)
class Lmtp(Relaying):
    listen: Address = Address("127.0.0.1", 10028)
    relay: Address = Address("/run/dovecot/lmtp", None)


@dataclass(frozen=True)
class Milter(Listener):
    listen: Address = Address("127.0.0.1", 10027)


@dataclass(frozen=True)
class Spamd(Listener):
    listen: Address = Address("127.0.0.1", 783)
    allow_tell: bool = False


@dataclass(frozen=True)
class Watch:
    maildirs: tuple[str, ...] = ()
    action: Literal["move", "tag", "quarantine"] = "move"
    junk_folder: str | None = None
    learn: bool = True
    rescan_seconds: _Seconds = 60.0

    def __post_init__(self) -> None:
        if bad := [pattern for pattern in self.maildirs if not (pattern and is_path(pattern))]:
            raise SchemaError(f"watch.maildirs must hold paths, not {bad[0]!r}")


@dataclass(frozen=True)
class Account:
    host: str
    user: str
    port: Annotated[int, Between(1, 65_535)] | None = None
    tls: Literal["always", "starttls", "never"] = "always"
    ca_file: Path | None = None
    password_file: Path | None = None
    password_command: str | None = None
    auth: Literal["password", "oauth2"] = "password"
    address: Mailbox | None = None
    junk_folder: str | None = None

    def __post_init__(self) -> None:
        try:
            is_local = self.server.is_local
        except ValueError:
            raise SchemaError(f"imap.accounts: {brief(self.host)} is not a host's name") from None
        if not (self.user and self.user.isprintable()):
            raise SchemaError(f"imap.accounts: {brief(self.user)} is not a user's name")
        if self.tls == "never" and not is_local:
            raise SchemaError(f"imap.accounts: tls: never is for loopback, and not {self.host}")
        if self.password_file and self.password_command:
            raise SchemaError("imap.accounts: give password_file or password_command, not both")
        if self.junk_folder is not None and self.junk_folder.strip("/ ").upper() in ("", "INBOX"):
            raise SchemaError(f"imap.accounts: junk_folder cannot be {brief(self.junk_folder)}")

    @property
    def server(self) -> Address:
        host = f"[{self.host}]" if ":" in self.host and ip_address_in(self.host) else self.host
        return Address.parse(
            f"{host.lower()}:{self.port or (993 if self.tls == 'always' else 143)}"
        )

    @property
    def name(self) -> str:
        """The ledger knows it by this, so the two usual ports give the same."""
        server = self.server
        return f"{self.user}@{server.host if server.port in (143, 993) else server}"

    @property
    def has_secret(self) -> bool:
        return bool(self.password_file or self.password_command)

    @property
    def owner(self) -> str:
        """The user whose lessons, lists and rules apply."""
        if self.address:
            return self.address.name
        return self.user if "@" in self.user else f"{self.user}@{self.host}"


@dataclass(frozen=True)
class Imap:
    accounts: tuple[Account, ...] = ()
    learn: bool = True
    poll_seconds: Annotated[float, Between(0.01, 600)] = 15.0

    def __post_init__(self) -> None:
        for name, count in Counter(account.name for account in self.accounts).items():
            if count > 1:
                raise SchemaError(f"imap.accounts: {name} is given twice")


@dataclass(frozen=True)
class Quarantine:
    keep_days: Annotated[float, Between(0, 36_500)] = 30.0


@dataclass(frozen=True)
class History:
    enabled: bool = True
    keep_days: Annotated[float, Between(0.001, 3650)] = 30.0
    max_bytes: Annotated[int, Between(1 << 16, 1 << 40)] = 2 << 30


@dataclass(frozen=True)
class Web(Listener):
    listen: Address = Address("127.0.0.1", 10029)
    url: WebAddress | None = None
    link_days: Annotated[float, Between(0.00001, 90)] = 7.0

    @property
    def base_url(self) -> str:
        return str(self.url or f"http://{self.listen}")


@dataclass(frozen=True)
class Digest:
    sender: Mailbox | None = None

    def __post_init__(self) -> None:
        if self.sender and not (self.sender.name.isascii() and "@" in self.sender.name.lstrip("/")):
            raise SchemaError(f"digest.sender must be an address, not {self.sender.name!r}")


@dataclass(frozen=True)
class Metrics:
    listen: Address | None = None

    def __post_init__(self) -> None:
        if self.listen and not self.listen.is_local:
            raise SchemaError(f"metrics.listen must be on loopback, not {self.listen}")


@dataclass(frozen=True)
class Config:
    version: Literal[1, 2] | None = None
    model: Path | None = None
    state_dir: Path | None = None
    database: DatabaseUrl | None = None
    required_points: RequiredPoints = REQUIRED_POINTS
    # Format 1's way to say it: a probability, which shifts all points so that 5 is still the line.
    threshold: Annotated[float, Between(0.000001, 0.999999)] | None = None
    workers: Annotated[int, Between(1, 1024)] | None = None
    device: Literal["auto", "cpu", "gpu"] = "auto"
    ocr: bool = True
    shortcircuit: bool = True
    own_domains: tuple[DomainName, ...] = ()
    own_networks: tuple[Network, ...] = ()
    protected_names: dict[str, tuple[SenderEntry, ...]] = field(default_factory=dict, hash=False)
    aliases: dict[str, tuple[Mailbox, ...]] = field(default_factory=dict, hash=False)
    recipient_delimiter: str = "+"
    dns: Dns = field(default_factory=Dns)
    dns_lists: tuple[DnsList, ...] = ()
    authserv_id: str | None = None
    trusted_authserv_ids: tuple[str, ...] = ()
    trusted_arc_sealers: tuple[DomainName, ...] = ()
    trusted_relays: tuple[Network, ...] = ()
    allow: tuple[SenderEntry, ...] = ()
    block: tuple[SenderEntry, ...] = ()
    test_points: TestPoints = field(default_factory=dict, hash=False)
    rules: tuple[Rule, ...] = ()
    learning: Learning = field(default_factory=Learning)
    actions: Actions = field(default_factory=Actions)
    limits: Limits = field(default_factory=Limits)
    proxy: Proxy = field(default_factory=Proxy)
    lmtp: Lmtp = field(default_factory=Lmtp)
    milter: Milter = field(default_factory=Milter)
    spamd: Spamd = field(default_factory=Spamd)
    watch: Watch = field(default_factory=Watch)
    imap: Imap = field(default_factory=Imap)
    quarantine: Quarantine = field(default_factory=Quarantine)
    history: History = field(default_factory=History)
    web: Web = field(default_factory=Web)
    digest: Digest = field(default_factory=Digest)
    metrics: Metrics = field(default_factory=Metrics)

    def __post_init__(self) -> None:
        self._check_points()
        self._check_identity()
        self._check_users()
        can_verify = self.can_verify
        if self.rules or self.test_points:
            listed = frozenset(it.test_name for it in self.dns_lists)
            users = {it.name: user.lower() for user, own in self.aliases.items() for it in own}
            filters_outgoing, delimiter = (
                self.actions.outgoing == "filter",
                self.recipient_delimiter,
            )
            site = Site(
                can_verify, filters_outgoing, listed, self.required_points, users, delimiter
            )
            check_rules(self.rules, self.test_points, site)
        blocked = {entry.sender for entry in self.block}
        for entry in self.allow:
            if entry.sender in blocked:
                raise SchemaError(f"allow: {entry.sender} can never match, as it is in block too")
            if entry.needs_authentication and not can_verify:
                raise SchemaError(
                    f"allow: {entry.sender} can never match, as nothing verifies it: turn DNS on, "
                    f'set trusted_authserv_ids, or write "{entry.sender} unauthenticated"'
                )

    def _check_points(self) -> None:
        required = self.required_points
        if round(required, 1) != required:  # as headers show it
            raise SchemaError(f"required_points may have one decimal place, not {required}")
        if self.threshold and (self.version == 2 or required != REQUIRED_POINTS):
            raise SchemaError("threshold belongs to version 1: give only required_points")
        for name in ("quarantine_points", "reject_points"):
            if (getattr(self.actions, name) or required) < required:
                raise SchemaError(f"actions.{name} must be at least required_points, {required}")

    def _check_identity(self) -> None:
        if self.authserv_id is not None and not dns_name(self.authserv_id):
            raise SchemaError(f"authserv_id must be a host name, not {brief(self.authserv_id)}")
        for name in self.protected_names:
            if not any(map(str.isalpha, name)):
                raise SchemaError(f"protected_names: {brief(name)} is not a name")
        names = Counter(entry.name for entry in self.dns_lists)
        if repeated := [name for name, count in names.items() if count > 1]:
            raise SchemaError(f"dns_lists: {repeated[0]} is given twice")

    def _check_users(self) -> None:
        if any(it.isalnum() or it in "@ " for it in self.recipient_delimiter):
            raise SchemaError(f"recipient_delimiter cannot be {brief(self.recipient_delimiter)}")
        names: Counter[str] = Counter()
        for user, aliases in self.aliases.items():
            try:
                names.update({it.name for it in (Mailbox.parse(user), *aliases)})
            except ValueError as error:
                raise SchemaError(f"aliases: {error}") from error
        if repeated := [name for name, count in names.items() if count > 1]:
            raise SchemaError(f"aliases: {repeated[0]} belongs to two users")

    @property
    def can_verify(self) -> bool:
        return bool(self.trusted_authserv_ids) or self.dns.enabled is not False

    def all_values_of(self, action: str) -> list[Any]:
        """Of a key under `actions`, for the site and in any rule. Nulls are left out."""
        values = [getattr(self.actions, action), *(it.settings.get(action) for it in self.rules)]
        return [it for it in dict.fromkeys(values) if it is not None]

    def way_past_filter(self, relay: Address | None) -> Relaying:
        """How a release or a digest is sent."""
        has_smtp = self.proxy != Proxy() or self.milter.enabled
        is_lmtp = relay == self.lmtp.relay if relay else self.lmtp != Lmtp() and not has_smtp
        settings = self.lmtp if is_lmtp else self.proxy
        return replace(settings, relay=relay or settings.relay)

    @cached_property
    def own_authserv_id(self) -> str:
        """Not the bare host name, which OpenDKIM takes, as fields in this name are removed."""
        return dns_name(self.authserv_id or f"filterd.{socket.gethostname()}") or "filterd"

    @property
    def lookup_seconds(self) -> float:
        """A message may wait for this long three times, and must still be scored in time."""
        return min(self.dns.timeout_seconds, self.actions.deadline_seconds / 6)

    @property
    def state_directory(self) -> Path:
        if self.state_dir:
            return self.state_dir
        if from_systemd := os.environ.get("STATE_DIRECTORY"):
            return Path(from_systemd.partition(":")[0])
        try:
            return (
                Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "filterd"
            )
        except RuntimeError:
            raise ConfigError("this user has no home directory: give --state-dir") from None

    @property
    def listeners(self) -> dict[str, Listener]:
        """Each server's section, by its name."""
        return {name: it for name, it in vars(self).items() if isinstance(it, Listener)}

    @property
    def worker_count(self) -> int:
        usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
        return self.workers or len(usable) or os.cpu_count() or 1


def load_config(path: Path | None) -> Config:
    if path is None:
        return Config()
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
            # YAML lets a second `block:` silently replace the first.
            keys = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
            if repeated := [key for key, count in keys.items() if count > 1]:
                raise SchemaError(f"{repeated[0]} is given twice")
            return super().construct_mapping(node, deep)

        def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
            try:
                return super().construct_object(node, deep)
            except (ValueError, LookupError, AttributeError, OverflowError) as error:  # 2027-13-45
                kind, line = node.tag.rpartition(":")[2], node.start_mark.line + 1
                raise SchemaError(
                    f"line {line}: {brief(node.value)} is taken for YAML's {kind}, but is not valid"
                ) from error

    try:
        with Path(path).open("rb") as file:
            if len(text := file.read(_LARGEST_FILE + 1)) > _LARGEST_FILE:
                raise SchemaError(f"it is larger than {_LARGEST_FILE >> 20} MiB")
        given = yaml.load(text, Loader)
        if isinstance(given, dict) and type(found := given.get("version")) is int and found > 2:
            raise SchemaError(f"it has version {found}, and this filterd reads versions 1 and 2")
        return build(Config, given)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error
    except RecursionError as error:
        raise ConfigError(f"{path}: it is nested too deeply") from error
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        raise ConfigError(f"{path}: {place}{error.problem or error.context}") from error
    except (yaml.YAMLError, SchemaError, ValueError, TypeError, OverflowError) as error:
        raise ConfigError(f"{path}: {' '.join(str(error).split())}") from error
