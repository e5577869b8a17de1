"""Scoring stored mail in bulk: on every core, or on a cluster, with the same units of work."""
