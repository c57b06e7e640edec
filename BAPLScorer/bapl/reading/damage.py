"""Turns whatever a format's library raises on a bad file into a refusal."""

from collections.abc import Iterator
from contextlib import contextmanager

from bapl.errors import BaplError, RefusedError

DAMAGED = "{subject} is truncated or damaged. Copy or export it again."


@contextmanager
def refusing_damage(subject: str = "The file") -> Iterator[None]:
    """The library's own message is left out, since it can quote the header and so the patient's details."""
    try:
        yield
    except (BaplError, ImportError):
        raise
    except PermissionError:
        raise RefusedError(f"{subject} cannot be opened: permission was denied.") from None
    except MemoryError:
        raise RefusedError("There is not enough free memory to read this scan.") from None
    except Exception:  # parsers fail on damaged bytes in every way there is
        raise RefusedError(DAMAGED.format(subject=subject)) from None
