"""Measure filterd's accuracy beside its peers', and print Markdown tables."""

from functools import partial
from pathlib import Path

from benchmarks.accuracy import (
    attachments,
    business,
    evasion,
    facts,
    learning,
    pictures,
    rendering,
    replay,
    sms,
    suites,
)
from benchmarks.accuracy.trial import PEERS, Trial
from benchmarks.command import argument_parser, prepare, run_sections

SECTIONS = {
    "peers": suites.prepare_peers,
    "suites": suites.as_shipped,
    "business": business.from_strangers,
    "facts": facts.how_often_found,
    "learned": learning.after_the_training_split,
    "few": learning.after_a_few_messages,
    "spam-only": learning.after_spam_alone,
    "replay": replay.with_mistakes_corrected,
    "pictures": pictures.alone_and_in_mail,
    "evasion": evasion.cost_of_tricks,
    "rendering": rendering.beside_chromium,
    "attachments": attachments.in_attachments,
    "sms": sms.reference_networks,
}


def main() -> None:
    parser = argument_parser(__doc__, list(SECTIONS))
    parser.add_argument(
        "--split", choices=("test", "train"), default="test", help="train: to debug"
    )
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="in `suites`")
    parser.add_argument("--model", type=Path, help="a bundle, in place of the shipped one")
    given = prepare(parser)
    peers = [PEERS[name] for name in given.peers]
    trial = Trial(given.corpus, given.work, given.scale, given.split, peers, given.model)
    print(f"# Accuracy\n\nOn {trial.scale:.0%} of the {trial.split} split, with 95% intervals.")
    run_sections({name: partial(SECTIONS[name], trial) for name in given.only})


if __name__ == "__main__":
    main()
