"""The errors whose messages are written for users."""


class BaplError(Exception):
    """Something the user can put right. The message names the cause and holds no patient details."""


class RefusedError(BaplError):
    """This scan cannot be scored. The message is a sentence for the physician."""
