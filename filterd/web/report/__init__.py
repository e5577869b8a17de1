"""One self-contained HTML page about a scan, for judging the filter on one's own mail."""

from filterd.web.report.summary import Report

__all__ = ["Report"]
