"""The names that a stream may have."""

from pavestream_service.errors import BadInputError
from pavestream_service.settings import MAX_NAME_LENGTH


def check_name(name: str) -> None:
    """Any text will do that can stand as one part of a URL's path. It never becomes a file name or SQL."""
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()) or "/" in name or name in (".", ".."):
        raise BadInputError(
            f"A stream's name has 1 to {MAX_NAME_LENGTH} printable characters, no '/', and is not . or .."
        )
