"""A standalone node's MQTT connections.

A broker delivers one connection's messages in order, so a flood on one edge stands in front of all that
share it. With a connection for each neighbour, each edge has its own queue, and they are read in turn.
"""

import asyncio
from collections.abc import Callable

from boltzgrid_node.standalone.config import StandaloneConfig
from boltzgrid_node.wire.client import MqttClient
from boltzgrid_node.wire.topics import edge_login, edge_topics, status_topic


class Connections:
    """Edges are numbered as the config's neighbours. The members mean what `MqttClient`'s do."""

    def __init__(
        self, config: StandaloneConfig, on_message: Callable[[int, bytes], None], will: bytes
    ) -> None:
        login, (reads, writes) = config.broker, edge_topics(config.grid, config.name, config.neighbours)

        def own_connection(edge: int, neighbour: str) -> tuple[MqttClient, int]:
            names = {
                "username": login.username and edge_login(login.username, neighbour),
                "client_id": edge_login(login.client_id, neighbour),
            }
            own = login.model_copy(update=names)
            return MqttClient(own, [reads[edge]], [writes[edge]], lambda _, data: on_message(edge, data)), 0

        shared = not login.connection_per_neighbour
        status = status_topic(config.grid, config.name), will
        #: The connection that carries the status, and the edges too if they have none of their own.
        self.main = MqttClient(login, reads if shared else [], writes, on_message, will=status)
        #: For each edge: its connection, and its number there.
        self._routes = [
            (self.main, e) if shared else own_connection(e, n) for e, n in enumerate(config.neighbours)
        ]
        self._all = list(dict.fromkeys([self.main, *(client for client, _ in self._routes)]))

    @property
    def refused(self) -> bool:
        return any(client.refused for client in self._all)

    @property
    def fault(self) -> str | None:
        """Short of a refusal, the loss of one edge's connection shows as that edge's silence."""
        return next((client for client in self._all if client.refused), self.main).fault

    async def maintain(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for client in self._all:
                tasks.create_task(client.maintain())

    async def tried(self) -> None:
        for client in self._all:
            await client.tried.wait()

    def publish(self, edge: int, payload: bytes) -> None:
        client, number = self._routes[edge]
        client.publish([(number, payload)])

    async def shut_out(self, edge: int, seconds: float) -> None:
        client, number = self._routes[edge]
        await client.shut_out(number, seconds)
