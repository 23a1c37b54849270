"""The observer's connection. It only subscribes, and reads one packet at a time, so nothing queues here."""

import ssl
import time
from collections.abc import Callable
from typing import Any

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from boltzgrid_node.standalone.config import ObserverConfig
from boltzgrid_node.wire.login import (
    BAD_LOGIN,
    certificate_untrusted,
    login_refused,
    reading_denied,
    tls_context,
)
from boltzgrid_node.wire.topics import status_topic

RETRY_S = 1.0


class Subscription:
    def __init__(self, config: ObserverConfig, on_status: Callable[[str, bytes, bool], None]) -> None:
        self._login = login = config.broker
        self.topics = status_topic(config.grid, "") + "+"
        self._client = client = mqtt.Client(CallbackAPIVersion.VERSION2, login.client_id)
        if login.tls:
            client.tls_set_context(tls_context(login))
        client.username_pw_set(login.username, login.password)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message = lambda _, __, message: on_status(
            message.topic, bytes(message.payload), message.retain
        )
        self._open, self._retry_at = False, 0.0
        self.connected = False
        #: Why the last attempt or connection ended, and whether only a person can mend that.
        self.fault: str | None = None
        self.refused = False

    def poll(self, timeout_s: float) -> None:
        """Take a packet, or else try to connect, which may take some seconds."""
        if self._open:
            if self._client.loop(timeout_s) != mqtt.MQTT_ERR_SUCCESS and self._open:
                self._fail("the connection was lost, or another watch took over this login")
        elif time.monotonic() < self._retry_at:
            time.sleep(timeout_s)
        else:
            self._connect()

    def close(self) -> None:
        self._client.disconnect()

    def _connect(self) -> None:
        login = self._login
        try:
            self._client.connect(login.host, login.port, login.keepalive_s)
            self._open = True
        except ssl.SSLCertVerificationError as error:
            self._fail(certificate_untrusted(login, error), refused=True)
        except OSError as error:
            self._fail(error.strerror or str(error))

    def _on_connect(self, client: mqtt.Client, _: Any, __: Any, code: ReasonCode, ___: Any) -> None:
        if code.value in BAD_LOGIN:
            self._fail(login_refused(self._login), refused=True)
        elif code.is_failure:
            self._fail(str(code))
        else:
            client.subscribe(self.topics)
            self.connected, self.fault, self.refused = True, None, False

    def _on_subscribe(self, client: mqtt.Client, _: Any, __: int, codes: list[ReasonCode], ___: Any) -> None:
        if codes[0].is_failure:
            self._fail(reading_denied(self._login, self.topics), refused=True)

    def _fail(self, fault: str, refused: bool = False) -> None:
        self._open = self.connected = False
        self.fault, self.refused, self._retry_at = fault, refused, time.monotonic() + RETRY_S
