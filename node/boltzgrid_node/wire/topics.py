"""The MQTT topics of a grid, made from raw names."""

from collections.abc import Sequence
from urllib.parse import quote


def topic_level(name: str) -> str:
    """Percent-encode a name, so that it is one plain topic level and no other name's.

    The result holds only ASCII letters, digits and `%_.-~`, so it is also a safe user name and client id.
    """
    return quote(name, safe="", errors="surrogatepass")


def edge_topic(grid: str, sender: str, receiver: str) -> str:
    """The topic that `sender` alone writes and `receiver` alone reads."""
    return f"boltzgrid/{topic_level(grid)}/edge/{topic_level(sender)}/{topic_level(receiver)}"


def status_topic(grid: str, name: str) -> str:
    """The topic of a DG's own status and last will."""
    return f"boltzgrid/{topic_level(grid)}/status/{topic_level(name)}"


def reading_topic(grid: str, name: str) -> str:
    """The topic on which a testbed tells an external DG what its device measures."""
    return f"boltzgrid/{topic_level(grid)}/reading/{topic_level(name)}"


def setpoint_topic(grid: str, name: str) -> str:
    """The topic on which an external DG commands its device in a testbed."""
    return f"boltzgrid/{topic_level(grid)}/setpoint/{topic_level(name)}"


def edge_topics(grid: str, name: str, neighbours: Sequence[str]) -> tuple[list[str], list[str]]:
    """Those that a DG reads, and those that it writes."""
    return [edge_topic(grid, n, name) for n in neighbours], [edge_topic(grid, name, n) for n in neighbours]


def edge_login(own: str, neighbour: str) -> str:
    """The user name or client id for one neighbour. No encoded name holds `%%`, so none can equal it."""
    return f"{own}%%{topic_level(neighbour)}"
