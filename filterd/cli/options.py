"""Options and habits that several commands share."""

import functools
import importlib.util
import logging
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from filterd.addresses import Address
from filterd.config import Config, load_config
from filterd.errors import FilterdError
from filterd.times import parse_time
from filterd.users import BOUNCES, is_maildir

if TYPE_CHECKING:
    from filterd.mailboxes.imap.reading import ImapSource

log = logging.getLogger(__name__)


class _Path(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":  # as from an unset shell variable, which would mean the current folder
            self.fail("it is empty", param, ctx)
        return super().convert(value, param, ctx)


PATH = _Path(path_type=Path)
ADDRESS = click.types.FuncParamType(Address.parse)


@dataclass(frozen=True)
class Settings:
    """Where a command's settings come from, so that a daemon can read them again."""

    file: Path | None
    overrides: dict[str, Any]

    def load(self) -> Config:
        config = load_config(self.file)
        for name, value in self.overrides.items():
            if isinstance(value, dict):
                value = replace(getattr(config, name), **value)
            config = replace(config, **{name: value})
        return config

    def overriding(self, section: str, **options: Any) -> "Settings":
        """With a command's options in place of a section's keys. None is an option not given."""
        given = {key: value for key, value in options.items() if value is not None}
        return Settings(self.file, self.overrides | {section: given})


def with_device(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --device. It goes beneath `with_settings`."""

    @click.option("--device", type=click.Choice(["auto", "cpu", "gpu"]), help="[default: auto]")
    @functools.wraps(command)
    def run(settings: Settings, device: str | None, **others: Any) -> None:
        chosen = {"device": device} if device else {}
        command(Settings(settings.file, settings.overrides | chosen), **others)

    return run


online_option = click.option(
    "--online", is_flag=True, help="Verify senders and ask the DNS lists, as the servers do."
)


def _user(text: str) -> str:
    """As mail servers give it, so with any local part."""
    if is_maildir(text):
        return os.path.realpath(text)
    local_part, _, domain = (address := text.strip().strip("<>")).rpartition("@")
    has_name = "<" in address and not address.startswith('"')  # as in: Bob <bob@example.org>
    if has_name or not (local_part and domain and address.isprintable()):
        raise ValueError(f"{text!r} is not an address such as bob@example.org")
    return address


user_option = click.option(
    "--user", type=_user, metavar="ADDRESS", help="Whose lessons: an address, or a maildir."
)


def _address_filter(text: str) -> str:
    """An unset shell variable must not select everyone's mail."""
    if text != BOUNCES and not text.strip("@<>/ \t"):
        raise ValueError(f"{text!r} is no address or domain")
    return text.strip()


address_filter_option = functools.partial(click.option, type=_address_filter, metavar="ADDRESS")


def time_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --since and --before, and passes them as seconds."""
    for name, text in (("--before", "Arrived before"), ("--since", "Arrived on or after")):
        option = click.option(name, type=parse_time, metavar="DATE", help=f"{text}, local time.")
        command = option(command)
    return command


def located(paths: Sequence[str], config: Callable[[], Config]) -> list["str | ImapSource"]:
    """With each IMAP URL made into a source."""
    from filterd.mailboxes.sources import STDIN, is_imap_url

    if not any(map(is_imap_url, paths)):
        return list(paths)
    if STDIN in paths:
        raise FilterdError("standard input cannot be read together with an IMAP account")
    from filterd.mailboxes.imap.reading import source_at

    places = [source_at(path, config()) if is_imap_url(path) else path for path in paths]
    for place in places:
        if not isinstance(place, str):
            place.ask_for_secret()
    return places


def require_state(config: Config) -> None:
    """An empty answer from the wrong directory would pass for "there is nothing"."""
    if not (config.database or config.state_directory.is_dir()):
        raise FilterdError(f"there is no state directory {config.state_directory}")


def require_dns(config: Config) -> None:
    if config.dns.enabled is False:
        raise FilterdError("--online asks DNS, but dns.enabled is false")


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --config, --model and --state-dir, and passes their `Settings` as the first argument."""

    @click.option("--config", type=PATH, metavar="FILE", envvar="FILTERD_CONFIG", help="Settings.")
    @click.option("--model", type=PATH, metavar="DIR", help="A model bundle to use.")
    @click.option("--state-dir", type=PATH, metavar="DIR", help="Where filterd keeps its state.")
    @functools.wraps(command)
    def run(config: Path | None, model: Path | None, state_dir: Path | None, **others: Any) -> None:
        given = {"model": model, "state_dir": state_dir}
        command(Settings(config, {key: path for key, path in given.items() if path}), **others)

    return run


class PathListCommand(click.Command):
    """Lets `--spam a b --ham c` mean `--spam a --spam b --ham c`, which is what a glob gives."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        repeatable = {name for param in self.params if param.multiple for name in param.opts}
        spread: list[str] = []
        current = None
        for argument in args:
            if argument.startswith("-") and argument != "-":
                name = argument.partition("=")[0]
                current = name if name in repeatable else None
            elif current and spread[-1] != current:
                spread.append(current)
            spread.append(argument)
        return super().parse_args(ctx, spread)


class Failures:
    """Reports each unreadable input as it is met, and fails the command at the end."""

    def __init__(self) -> None:
        self._count = 0

    def __call__(self, error: FilterdError) -> None:
        self._count += 1
        log.error("%s", error)

    def __bool__(self) -> bool:
        return self._count > 0

    def exit_if_any(self) -> None:
        if self:
            sys.exit(1)


def report_omitted(omitted: Mapping[Any, int]) -> None:
    if omitted:
        counts = ", ".join(f"{count} {kind}" for kind, count in omitted.items())
        print(f"filterd: passed over: {counts}", file=sys.stderr)


def require_extra(extra: str, needed_by: str, *modules: str) -> None:
    if not all(map(importlib.util.find_spec, modules)):
        raise FilterdError(
            f"{needed_by} needs the {extra} extra: in filterd's folder, pip install '.[{extra}]'"
        )
