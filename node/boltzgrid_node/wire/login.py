"""Logging in to a broker, and the words for each way in which that is refused."""

import logging
import socket
import ssl

import aiomqtt
from aiomqtt.exceptions import MqttConnectError

from boltzgrid_node.config import BrokerLogin

TIMEOUT_S = 5
#: MQTT's codes for a wrong login.
_BAD_LOGIN = (134, 135)
#: aiomqtt logs what its callers report anyway, many times a second while a broker is down.
_QUIET = logging.Logger("mqtt", logging.CRITICAL)


class SubscriptionDeniedError(aiomqtt.MqttError):
    """Some brokers say so. Mosquitto grants the subscription, and delivers nothing."""


def new_client(
    login: BrokerLogin, tls: ssl.SSLContext | None, will: aiomqtt.Will | None = None
) -> aiomqtt.Client:
    """Make a new one for each attempt: a used one enters even when the broker refuses it."""
    options = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        # Otherwise TCP backs off for minutes in a partition, and then delivers all that is long outdated.
        options.append((socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 1000 * login.keepalive_s))
    return aiomqtt.Client(
        login.host,
        login.port,
        username=login.username,
        password=login.password,
        identifier=login.client_id,
        tls_context=tls,
        will=will,
        keepalive=login.keepalive_s,
        timeout=TIMEOUT_S,
        logger=_QUIET,
        socket_options=options,
    )


def tls_context(login: BrokerLogin) -> ssl.SSLContext | None:
    """It always verifies the broker's certificate and name."""
    return ssl.create_default_context(cafile=login.ca_file) if login.tls else None


def refusal(error: BaseException, login: BrokerLogin) -> str | None:
    """The cause and the remedy, if the error is a refusal by either side."""
    if isinstance(error, SubscriptionDeniedError):
        who = "an anonymous user" if login.username is None else f"the user {login.username!r}"
        return f"its ACL does not let {who} read {error}; add that entry"
    if isinstance(error, MqttConnectError) and getattr(error.rc, "value", None) in _BAD_LOGIN:
        if login.username is None:
            return "not authorized: it refused an anonymous login; give a user name and a password"
        return f"not authorized: it refused the user name {login.username!r} or the password; check both"
    if isinstance(untrusted := error.__context__, ssl.SSLCertVerificationError):
        return (
            f"its TLS certificate is not trusted ({untrusted.verify_message.rstrip('.')}); it must be for "
            f"{login.host!r}, and signed by {login.ca_file or 'an authority that this system trusts'}"
        )
    return None
