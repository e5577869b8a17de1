"""The shipped model and the trained peers, on each suite and each source."""

from benchmarks.accuracy.outcomes import AUC, PERCENT, RANKING_HEADINGS, RATE_HEADINGS, Outcomes
from benchmarks.accuracy.trial import SUITES, Trial
from benchmarks.corpus import paths
from benchmarks.peers.base import Peer
from benchmarks.product import result_in
from benchmarks.tables import Target, at_least, at_most, print_heading, print_table


def prepare_peers(trial: Trial) -> list[Target]:
    """Only the peers' slow work, which can be done before there is a model to measure."""
    for peer in trial.peers:
        peer_outcomes(trial, peer)
    return []


def peer_outcomes(trial: Trial, kind: type[Peer]) -> Outcomes:
    items = trial.items()
    with kind.trained(trial) as peer:
        return Outcomes(items, peer.remembered_scores(paths(items)))


def as_shipped(trial: Trial) -> list[Target]:
    items = trial.items()
    with trial.fresh_filterd() as filterd:
        ours = Outcomes(items, filterd.score(paths(items)))
    verified = Outcomes(items, list(map(result_in, trial.verified_rows(items))))
    filters = {"filterd": ours, "filterd, verified": verified}
    filters |= {peer.title(): peer_outcomes(trial, peer) for peer in trial.peers}
    print_heading(
        "As shipped",
        "Every filter is at its default threshold. The peers were trained on the training split "
        "and ran offline: with DNS lists and shared hashes, rspamd and SpamAssassin catch more.",
    )
    print_comparison(filters, "suite", list(SUITES))
    print_comparison(filters, "source", sorted({item.source for item in items}))
    today, lists, classic, bodies = (ours.where("suite", suite) for suite in SUITES)
    verified_today = verified.where("suite", "today")
    return [
        at_least("today, verified: spam caught", verified_today.caught, 0.92, PERCENT),
        at_most("today, verified: ham flagged", verified_today.flagged, 2 / 163, PERCENT),
        at_least("today: spam caught", today.caught, 0.88, PERCENT),
        at_most("today: ham flagged", today.flagged, 3 / 163, PERCENT),
        at_least("today: AUC", today.auc, 0.97, AUC),
        at_least("lists: spam caught", lists.caught, 0.9, PERCENT),
        at_most("lists: ham flagged", lists.flagged, 0.002, PERCENT),
        at_least("lists: AUC", lists.auc, 0.998, AUC),
        at_least("classic: spam caught", classic.caught, 0.9, PERCENT),
        at_most("classic: ham flagged", classic.flagged, 0.002, PERCENT),
        at_least("classic: AUC", classic.auc, 0.995, AUC),
        at_most("bodies: ham flagged", bodies.flagged, 0.02, PERCENT),
    ]


def print_comparison(filters: dict[str, Outcomes], field: str, values: list[str]) -> None:
    rows = []
    for value in values:
        for name, outcomes in filters.items():
            part = outcomes.where(field, value)
            rows.append([value, name, *part.rate_cells(), *part.ranking_cells()])
    print_table((field.capitalize(), "Filter", *RATE_HEADINGS, *RANKING_HEADINGS), rows)
