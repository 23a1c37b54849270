"""A standalone node's MQTT connections.

A broker delivers one connection's messages in order, so a flood on one edge stands in front of all that
share it. With a connection for each neighbour, each edge has its own queue, and they are read in turn.
"""

import asyncio
from collections.abc import Callable

from boltzgrid_node.standalone.config import StandaloneConfig
from boltzgrid_node.wire.topics import topic_level
from boltzgrid_node.wire.transport import Transport


def edge_login(own: str, neighbour: str) -> str:
    """The user name or client id for one neighbour. No encoded name holds `%%`, so none can equal it."""
    return f"{own}%%{topic_level(neighbour)}"


class Connections:
    """Edges are numbered as the config's neighbours. The members mean what `Transport`'s do."""

    def __init__(
        self, config: StandaloneConfig, on_message: Callable[[int, bytes], None], will: bytes
    ) -> None:
        login = config.broker

        def own_connection(edge: int, neighbour: str) -> Transport:
            names = {
                "username": login.username and edge_login(login.username, neighbour),
                "client_id": edge_login(login.client_id, neighbour),
            }
            alone = {"neighbours": [neighbour], "broker": login.model_copy(update=names)}
            return Transport(config.model_copy(update=alone), lambda _, payload: on_message(edge, payload))

        #: For each edge: its connection, and its number there.
        self._routes: list[tuple[Transport, int]]
        if login.connection_per_neighbour:
            self._status = Transport(config.model_copy(update={"neighbours": []}), on_message, will)
            self._routes = [(own_connection(*each), 0) for each in enumerate(config.neighbours)]
        else:
            self._status = Transport(config, on_message, will)
            self._routes = [(self._status, edge) for edge in range(len(config.neighbours))]
        self._all = list(dict.fromkeys([self._status, *(transport for transport, _ in self._routes)]))

    @property
    def refused(self) -> bool:
        return any(transport.refused for transport in self._all)

    @property
    def fault(self) -> str | None:
        """Short of a refusal, the loss of one edge's connection shows as that edge's silence."""
        return next((transport for transport in self._all if transport.refused), self._status).fault

    @property
    def status_confirmed(self) -> bool:
        return self._status.status_confirmed

    async def maintain(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for transport in self._all:
                tasks.create_task(transport.maintain())

    async def tried(self) -> None:
        for transport in self._all:
            await transport.tried.wait()

    def publish(self, edge: int, payload: bytes) -> None:
        transport, number = self._routes[edge]
        transport.publish(number, payload)

    def publish_status(self, payload: bytes) -> None:
        self._status.publish_status(payload)

    async def shut_out(self, edge: int, seconds: float) -> None:
        transport, number = self._routes[edge]
        await transport.shut_out(number, seconds)

    async def sign_off(self, status: bytes, timeout_s: float) -> None:
        await self._status.sign_off(status, timeout_s)
