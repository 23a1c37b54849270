# amqtt and paho's matcher declare no types.
# mypy: disable-error-code="import-untyped, no-untyped-call"
"""Who gets which message. Live, retained and last-will messages all pass the same two ACL checks."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from amqtt.mqtt.publish import PublishPacket
from paho.mqtt.matcher import MQTTMatcher

from boltzgrid_broker.passwords import password_matches

# Limits on the memory that one client can tie up.
MAX_UNSENT_BYTES = 1 << 20
SPARE_SUBSCRIPTIONS = 100


class User(NamedTuple):
    """An account as the broker stores it."""

    password_hash: str
    reads: Sequence[str]
    writes: Sequence[str]


class Message(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False

    def encode(self, *, retain: bool) -> bytes:
        packet = PublishPacket.build(self.topic, self.payload, None, dup_flag=False, qos=0, retain=retain)
        return bytes(packet.to_bytes())


class Filters:
    """A set of topic filters."""

    def __init__(self, filters: Iterable[str] = ()) -> None:
        self.members: set[str] = set()
        self._trie = MQTTMatcher()
        for topic_filter in filters:
            self.add(topic_filter)

    def add(self, topic_filter: str) -> None:
        self.members.add(topic_filter)
        self._trie[topic_filter] = True

    def discard(self, topic_filter: str) -> None:
        if topic_filter in self.members:
            self.members.remove(topic_filter)
            del self._trie[topic_filter]

    def match(self, topic: str) -> bool:
        return any(self._trie.iter_match(topic))


@dataclass
class Session:
    """A client that has logged in. Nothing of it outlives its connection."""

    username: str
    transport: asyncio.WriteTransport
    will: Message | None
    writes: Filters
    subscriptions: Filters

    def send(self, packet: bytes) -> None:
        """Never waits: a client that has stopped reading loses packets, and holds nobody up."""
        if not self.transport.is_closing() and self.transport.get_write_buffer_size() < MAX_UNSENT_BYTES:
            self.transport.write(packet)


class Router:
    """Sessions are kept by user name. A client id, which anyone can claim, means nothing here."""

    def __init__(self, users: Mapping[str, User], max_packet_bytes: int) -> None:
        self._users, self.max_packet_bytes = users, max_packet_bytes
        self._sessions: dict[str, Session] = {}
        self._retained: dict[str, Message] = {}
        readers = defaultdict(list)
        for username, user in users.items():
            for topic_filter in user.reads:
                readers[topic_filter].append(username)
        self._readers = MQTTMatcher()
        for topic_filter, usernames in readers.items():
            self._readers[topic_filter] = usernames

    def log_in(
        self, username: str, password: str, transport: asyncio.WriteTransport, will: Message | None
    ) -> Session | None:
        """Open a session in place of the account's last one, or return None if the login is wrong."""
        user = self._users.get(username)
        if user is None or not password_matches(password, user.password_hash):
            return None
        if previous := self._sessions.get(username):
            self.log_out(previous)
            previous.transport.abort()
        self._sessions[username] = Session(username, transport, will, Filters(user.writes), Filters())
        return self._sessions[username]

    def is_current(self, session: Session) -> bool:
        return self._sessions.get(session.username) is session

    def log_out(self, session: Session) -> None:
        if self.is_current(session):
            del self._sessions[session.username]
            if session.will:
                self.publish(session, session.will)

    def publish(self, sender: Session, message: Message) -> None:
        if not sender.writes.match(message.topic):
            return
        if message.retain and message.payload:
            self._retained[message.topic] = message
        elif message.retain:
            self._retained.pop(message.topic, None)
        packet = message.encode(retain=False)
        for username in self._allowed_readers(message.topic):
            receiver = self._sessions.get(username)
            if receiver and receiver.subscriptions.match(message.topic):
                receiver.send(packet)

    def subscribe(self, session: Session, topic_filter: str) -> bool:
        """Grant any filter while there is room. As in Mosquitto, the ACL applies on delivery."""
        limit = len(self._users[session.username].reads) + SPARE_SUBSCRIPTIONS
        held = session.subscriptions.members
        if topic_filter not in held and len(held) >= limit:
            return False
        session.subscriptions.add(topic_filter)
        return True

    def send_retained(self, session: Session, filters: Filters) -> None:
        for topic, message in self._retained.items():
            if filters.match(topic) and session.username in self._allowed_readers(topic):
                session.send(message.encode(retain=True))

    def _allowed_readers(self, topic: str) -> set[str]:
        return set().union(*self._readers.iter_match(topic))
