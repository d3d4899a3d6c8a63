"""The clinic's page."""

from paci.web.server import Page

__all__ = ["Page"]
