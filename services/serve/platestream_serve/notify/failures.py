"""The ways in which sending fails. Their texts are safe to log: none quotes an address."""


class NotDelivered(Exception):
    """It has had no effect, and may work later."""


class Refused(NotDelivered):
    """The same request would be refused again."""


class Unanswered(NotDelivered):
    """It went out, and may have had its effect."""


def not_connected(error: Exception) -> NotDelivered:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return NotDelivered("its certificate is not trusted")
    return NotDelivered("it cannot be reached; check its address, and that it is on")
