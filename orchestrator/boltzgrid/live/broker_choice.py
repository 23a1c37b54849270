"""What the option --broker means."""

import os
import sys
from typing import Literal
from urllib.parse import unquote, urlsplit

from boltzgrid.errors import InputError, RunError
from boltzgrid_broker.launch import find_mosquitto
from boltzgrid_broker.trial import mosquitto_fault
from boltzgrid_node.config import PASSWORD_VARIABLE, BrokerLogin
from boltzgrid_node.explain import suggestion

BrokerKind = Literal["mosquitto", "embedded"]


def choose_broker(choice: str) -> BrokerKind | BrokerLogin:
    """A broker to start, or the login to someone else's."""
    if "://" in choice:
        return _login_of(choice)
    if choice == "auto":
        return _best_broker()
    if choice == "embedded":
        return "embedded"
    if choice != "mosquitto":
        kinds = ["auto", "embedded", "mosquitto"]
        raise InputError(
            f"--broker: is neither a kind of broker nor a URL mqtt://HOST:PORT; {suggestion(choice, kinds)}"
        )
    if find_mosquitto() is None:
        raise RunError("the broker Mosquitto is not installed; install it, or use --broker embedded")
    if fault := mosquitto_fault():
        raise RunError(f"the broker Mosquitto {fault}")
    return "mosquitto"


def _best_broker() -> BrokerKind:
    if find_mosquitto() is None:
        return "embedded"
    if fault := mosquitto_fault():
        print(f"Using the embedded broker, because Mosquitto {fault}", file=sys.stderr, flush=True)
        return "embedded"
    return "mosquitto"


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
