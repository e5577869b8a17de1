"""The web console. Pages are made on the server, and every change is a form's POST.

`routes` lists each page with who may see it, `guard` enforces that, and `pages` make them.
"""

from filterd.web.console.server import Console

__all__ = ["Console"]
