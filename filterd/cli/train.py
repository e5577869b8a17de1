"""`filterd train`. Keras is imported only once the input is known to be good."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from filterd.cli.options import (
    PATH,
    PathListCommand,
    Settings,
    require_extra,
    with_device,
    with_settings,
)
from filterd.errors import FilterdError
from filterd.mail.message import Message, read_message
from filterd.mail.mime import encoding_named
from filterd.mailboxes.sources import Sources
from filterd.scoring.bundle import Bundle
from filterd.scoring.tokens import network_text
from filterd.training.backend import use_device
from filterd.training.tables import read_table

if TYPE_CHECKING:
    from filterd.training.custom import Job

Command = Callable[..., None]

# With the modules that each needs. JAX would compile anew for every shape of batch.
_BACKENDS = {"tensorflow": ("tensorflow", "tf2onnx"), "torch": ("torch", "onnx")}


@click.group()
def train() -> None:
    """Train networks, and write a model bundle."""


def _with_destination(command: Command) -> Command:
    for option in (
        click.option("--seed", type=click.IntRange(0, 2**31), default=0, show_default=True),
        click.option("--overwrite", is_flag=True, help="Replace a bundle that is there."),
        click.option("--out", type=PATH, metavar="DIR", required=True, help="The new bundle."),
    ):
        command = option(command)
    return with_settings(with_device(command))


def _with_schedule(command: Command) -> Command:
    for option in (
        click.option("--patience", type=click.IntRange(1), default=5, help="Epochs without gain."),
        click.option("--epochs", type=click.IntRange(1), default=20, help="At most this many."),
        click.option(
            "--start",
            type=click.Choice(["scratch", "shipped"]),
            default="scratch",
            show_default=True,
            help="Whether to go on from the weights of the shipped bundle, or of --model.",
        ),
    ):
        command = option(command)
    return _with_destination(command)


@train.command(cls=PathListCommand)
@click.argument("tables", metavar="[TABLE]...", nargs=-1, type=PATH)
@click.option("--ham", metavar="PATH...", multiple=True, help="Good mail.")
@click.option("--spam", metavar="PATH...", multiple=True, help="Spam.")
@click.option("--network", type=click.Choice(["conv1d", "pooled"]), help="[default: conv1d]")
@click.option("--encoding", default="utf-8", show_default=True, help="Of the tables.")
@_with_schedule
def text(
    settings: Settings,
    tables: tuple[Path, ...],
    ham: tuple[str, ...],
    spam: tuple[str, ...],
    encoding: str,
    **options: Any,
) -> None:
    """Train the text network on mail, or on a CSV or TSV TABLE of label and text."""
    _require_backend()
    if not (tables or ham or spam):
        raise click.UsageError("give a TABLE, or --ham and --spam")
    if not encoding_named(encoding.encode()):
        raise FilterdError(f"unknown encoding {encoding!r}: try utf-8 or windows-1252")
    rows = [row for table in tables for row in read_table(table, encoding)]
    texts = [network_text(Message({}, body=body)) for body, _ in rows]
    labels = [is_spam for _, is_spam in rows]
    for sources, is_spam in ((Sources(ham), False), (Sources(spam), True)):
        texts += (network_text(read_message(message.raw)) for message in sources)
        labels += [is_spam] * (len(texts) - len(labels))
    job = _job(settings, "text", **options)
    from filterd.training.custom import train_own_text

    print(train_own_text(job, texts, labels))


@train.command(cls=PathListCommand)
@click.argument("folder", type=PATH, required=False)
@click.option("--ham", metavar="DIR...", type=PATH, multiple=True, help="Honest pictures.")
@click.option("--spam", metavar="DIR...", type=PATH, multiple=True, help="Spam pictures.")
@click.option("--network", type=click.Choice(["cnn", "compact"]), help="[default: cnn]")
@_with_schedule
def image(
    settings: Settings,
    folder: Path | None,
    ham: tuple[Path, ...],
    spam: tuple[Path, ...],
    **options: Any,
) -> None:
    """Train the picture network on a FOLDER that holds ham/ and spam/."""
    _require_backend()
    if folder:
        ham += tuple(path for path in folder.iterdir() if path.name.lower() == "ham")
        spam += tuple(path for path in folder.iterdir() if path.name.lower() == "spam")
    if not (ham and spam):
        raise FilterdError("give a folder that holds ham/ and spam/, or both --ham and --spam")
    job = _job(settings, "image", **options)
    from filterd.training.custom import train_own_images
    from filterd.training.images import find_pictures

    print(train_own_images(job, find_pictures(ham, spam)))


@train.command("all")
@click.argument("corpus", type=PATH)
@_with_destination
def everything(settings: Settings, corpus: Path, out: Path, overwrite: bool, seed: int) -> None:
    """Rebuild the shipped bundle from the unpacked reference CORPUS."""
    _require_backend()
    device = settings.load().device
    for needed in ("mail/index.tsv", "images/index.tsv", "domains.tsv.xz", "lists"):
        if not (corpus / needed).exists():
            raise FilterdError(f"{corpus} is not the unpacked corpus: it has no {needed}")
    _prepare(out, overwrite)
    _use(device)
    from filterd.training.recipe import build_bundle

    build_bundle(corpus, out, seed)


def _require_backend() -> None:
    backend = os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    if backend not in _BACKENDS:
        raise FilterdError(f"training needs KERAS_BACKEND to be tensorflow or torch, not {backend}")
    require_extra("train", "filterd train", "keras", "matplotlib", *_BACKENDS[backend])


def _use(device: str) -> None:
    if gpu := use_device(device):
        print(f"training on {gpu}", file=sys.stderr)


def _prepare(out: Path, overwrite: bool) -> None:
    if out.is_dir() and any(out.iterdir()) and not overwrite:
        raise FilterdError(f"{out} is not empty; give --overwrite to write a model into it")
    out.mkdir(parents=True, exist_ok=True)


def _job(
    settings: Settings,
    kind: str,
    network: str | None,
    start: str,
    out: Path,
    overwrite: bool,
    **schedule: int,
) -> "Job":
    config = settings.load()
    base = Bundle(config.model)
    base.verify_the_rest()
    if start == "scratch":
        network = network or {"text": "conv1d", "image": "cnn"}[kind]
    elif network in (None, existing := getattr(base.manifest, kind).network):
        network = None
    else:
        raise FilterdError(f"--start shipped goes on with the {existing} network, not {network}")
    _prepare(out, overwrite)
    _use(config.device)
    from filterd.training.custom import Job
    from filterd.training.fitting import Schedule

    return Job(base, network, Schedule(**schedule), out)
