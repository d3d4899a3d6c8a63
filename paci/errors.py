"""Every error that paci raises on purpose. Its text says what was wrong and what to do."""


class PaciError(Exception):
    """The base of them all."""


class InvalidInput(PaciError, ValueError):
    """An argument, a setting or a typed value cannot be used."""


class UnreadableFile(PaciError):
    """The bytes are not a whole export in a known format."""


class TooFewRings(PaciError):
    """A scan has too few complete rings for the Placido indices."""


class ArchiveError(PaciError):
    """The archive cannot be opened, or cannot do what was asked."""


class ServiceError(PaciError):
    """The service cannot start or go on. Its text names no patient, so it may be logged."""
