"""What the option --broker means."""

import os
import sys
from urllib.parse import unquote, urlsplit

from boltzgrid.errors import InputError, RunError
from boltzgrid_broker.launch import BrokerKind, find_mosquitto
from boltzgrid_broker.trial import mosquitto_fault
from boltzgrid_node.config import PASSWORD_VARIABLE, BrokerLogin
from boltzgrid_node.explain import suggestion


def choose_broker(choice: str) -> BrokerKind | BrokerLogin:
    """A broker to start, or the login to someone else's."""
    if "://" in choice:
        return _login_of(choice)
    if choice not in (kinds := ["auto", "embedded", "mosquitto"]):
        raise InputError(
            f"--broker: is neither a kind of broker nor a URL mqtt://HOST:PORT; {suggestion(choice, kinds)}"
        )
    if choice == "embedded" or (choice == "auto" and find_mosquitto() is None):
        return "embedded"
    if find_mosquitto() is None:
        raise RunError("the broker Mosquitto is not installed; install it, or use --broker embedded")
    if not (fault := mosquitto_fault()):
        return "mosquitto"
    if choice == "mosquitto":
        raise RunError(f"the broker Mosquitto {fault}")
    print(f"Using the embedded broker, because Mosquitto {fault}", file=sys.stderr, flush=True)
    return "embedded"


def _login_of(url: str) -> BrokerLogin:
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("mqtt", "mqtts") or not parts.hostname:
            raise ValueError
        port = parts.port or (8883 if parts.scheme == "mqtts" else 1883)
    except ValueError:
        # The URL may hold a password, so it is not repeated.
        raise InputError(
            "--broker: write the URL as mqtt://[USER@]HOST[:PORT], or mqtts:// for TLS"
        ) from None
    return BrokerLogin(
        host=parts.hostname,
        port=port,
        client_id="",
        username=unquote(parts.username) if parts.username else None,
        password=unquote(parts.password) if parts.password else os.environ.get(PASSWORD_VARIABLE),
        tls=parts.scheme == "mqtts",
    )
