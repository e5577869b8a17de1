"""Allow and block lists. A user keeps their own, and the postmaster the site's and anyone's."""

import asyncio

from starlette.responses import Response

from filterd.addresses import Listing, Mailbox, SenderEntry
from filterd.state.sender_lists import FullError
from filterd.users import SITE
from filterd.web.console.visit import Notice, Visit

_MOST_SHOWN = 1000


async def show(visit: Visit) -> Response:
    entries = await asyncio.to_thread(visit.stores.lists.entries, visit.owner or None)
    wanted = visit.get("find").lower()
    entries = [it for it in reversed(entries) if wanted in it.sender or wanted in it.owner]
    return visit.page("lists", entries=entries[:_MOST_SHOWN], total=len(entries))


async def add(visit: Visit) -> Response:
    try:
        owner, (sender, listing) = owner_named(visit), _entry(visit)
        await asyncio.to_thread(visit.stores.lists.put, owner, sender, listing)
    except (ValueError, FullError) as error:
        return visit.redirect(visit.back("/lists"), ("failed", f"Nothing was added: {error}."))
    visit.note("list", sender=sender, listing=listing, owner=owner or None)
    done = "blocked" if listing == "block" else "allowed"
    whose = "you" if owner == visit.owner != SITE else owner or "everyone"
    notice: Notice = ("done", f"From now on, mail from {sender} is {done} for {whose}.")
    return visit.redirect(visit.back("/lists"), notice)


async def remove(visit: Visit) -> Response:
    owner, sender = visit.scope("owner") or SITE, visit.get("sender")
    if owner.isprintable() and sender.isprintable():
        await asyncio.to_thread(visit.stores.lists.remove, owner, sender)
        visit.note("unlist", sender=sender, owner=owner or None)
    return visit.redirect(visit.back("/lists"), ("done", f"{sender} is no longer listed."))


def owner_named(visit: Visit) -> str:
    """The user whom a form is for, or the site. Raises ValueError."""
    if not visit.is_postmaster:
        return visit.scope("owner") or SITE
    name = visit.get("owner")
    return visit.pipeline.learning.recall.user_named(Mailbox.parse(name).name) if name else SITE


def _entry(visit: Visit) -> tuple[str, Listing]:
    entry, config = SenderEntry.parse(visit.get("sender").strip("<>")), visit.config
    if not {"@", "."} & set(entry.sender) and not visit.is_postmaster:
        raise ValueError(f"{entry.sender!r} is neither an address nor a domain")
    listing: Listing = "allow unauthenticated" if visit.get("unverified") else entry.allowance
    if visit.get("listing") != "allow":
        listing = "block"
    elif listing == "allow" and not config.can_verify:
        raise ValueError("no sender is verified here, so it would need “even if unverified”")
    is_fixed = any(it.sender == entry.sender for it in (*config.allow, *config.block))
    if is_fixed and visit.is_postmaster and not visit.get("owner"):
        raise ValueError(f"the config lists {entry.sender}, and comes first")
    return entry.sender, listing
