"""The ways in which a download fails. Each one's text is its cause."""


class DownloadError(Exception):
    """Any failure to get a symbol's prices."""


class EmptyReplyError(DownloadError):
    """A reply without an error, and without prices."""


class UnknownSymbolError(DownloadError):
    """Yahoo's own word that it has no such symbol."""


class ShortReplyError(DownloadError):
    """Far fewer days than are stored."""
