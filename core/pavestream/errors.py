"""The errors that users of the library can meet. Each leaves the stream as it was."""


class InputError(ValueError):
    """Points, weights or settings that cannot be used."""


class NoDataError(ValueError):
    """A query on a stream that has no points yet."""


class FormatError(ValueError):
    """Bytes that are not a summary which this release can read."""
