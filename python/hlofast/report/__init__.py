"""One page to explore a module and send to a colleague. It is a single file, and works offline."""

from hlofast.report._report import Report as Report, build, page_of as page_of

__all__ = ["build"]
