"""The style and scripts that the report and the console share. There is no build step."""

from importlib.resources import files


def joined(owner: str, *names: str) -> bytes:
    """Each is one of these, or else among the assets of that package."""
    shared, own = files(__name__), files(f"filterd.web.{owner}") / "assets"
    found = (shared / name if (shared / name).is_file() else own / name for name in names)
    # Read as text, as a browser turns CRLF into LF before it checks a hash.
    return "\n".join(it.read_text("utf-8") for it in found).encode()
