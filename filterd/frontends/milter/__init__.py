"""The milter, for Postfix and Sendmail."""

from filterd.frontends.milter.session import MilterServer

__all__ = ["MilterServer"]
