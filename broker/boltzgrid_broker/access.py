"""Accounts, and what each may read and write."""

import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from boltzgrid_node.wire.topics import edge_topic, status_topic, topic_level

# The longest names make a login of 3.2 KB and an edge topic of 2.3 KB. Long messages are allowed for on top.
MAX_PACKET_BYTES = 8192


@dataclass(frozen=True)
class Account:
    """A login. `reads` and `writes` are MQTT topic filters; everything else is forbidden."""

    username: str
    password: str = field(repr=False)
    reads: tuple[str, ...]
    writes: tuple[str, ...]

    def __post_init__(self) -> None:
        # Both become lines of Mosquitto's files, where a stray character could grant something else.
        if not re.fullmatch(r"[\w%.~-]+", self.username, re.ASCII):
            raise ValueError(
                f"user name {self.username!r} is empty or not encoded: make it with topic_level()"
            )
        for topic in (*self.reads, *self.writes):
            if not re.fullmatch(r"[!-~]+", topic):
                raise ValueError(
                    f"topic {topic!r} of account {self.username} is empty or not encoded: "
                    "make its levels with topic_level()"
                )


def new_password() -> str:
    """192 random bits, as text that needs no quoting anywhere."""
    return secrets.token_hex(24)


def accounts_for(grid: str, neighbours: Mapping[str, Sequence[str]]) -> dict[str, Account]:
    """One account for each DG, by name: it writes its out-edges and its status, and reads its in-edges.

    `neighbours[name]` lists the DGs that `name` sends to, so a two-way link appears at both ends.
    """
    reads: dict[str, list[str]] = {name: [] for name in neighbours}
    for sender, receivers in neighbours.items():
        for receiver in receivers:
            if receiver not in neighbours:
                raise ValueError(
                    f"{sender!r} has the neighbour {receiver!r}, which is no DG: add or remove it"
                )
            reads[receiver].append(edge_topic(grid, sender, receiver))
    return {
        name: Account(
            username=topic_level(name),
            password=new_password(),
            reads=tuple(reads[name]),
            writes=(*(edge_topic(grid, name, receiver) for receiver in receivers), status_topic(grid, name)),
        )
        for name, receivers in neighbours.items()
    }
