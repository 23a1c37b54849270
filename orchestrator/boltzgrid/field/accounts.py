"""The broker's accounts in the field, and the largest packet that they send."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from boltzgrid_broker.access import Account, accounts_for
from boltzgrid_node.control.costs import Cost
from boltzgrid_node.wire.topics import edge_login, edge_topic, status_topic

#: What one neighbour can add to a status, with the longest name and every count.
_STATUS_BYTES_PER_EDGE = 768


def dg_accounts(grid: str, neighbours: Mapping[str, Sequence[str]]) -> dict[str, list[Account]]:
    """For each DG: its own, and then one for each neighbour. They share one fresh password."""
    accounts = {}
    for name, own in accounts_for(grid, neighbours).items():
        # A node reads its own status back, since a broker drops a forbidden one without a word.
        accounts[name] = [replace(own, reads=(*own.reads, status_topic(grid, name)))]
        for other in neighbours[name]:
            reads, writes = (edge_topic(grid, other, name),), (edge_topic(grid, name, other),)
            username = edge_login(own.username, other)
            accounts[name].append(replace(own, username=username, reads=reads, writes=writes))
    return accounts


def status_bytes(neighbours: Sequence[str], cost: Cost) -> int:
    """What a DG's status may need beyond the usual packet."""
    return _STATUS_BYTES_PER_EDGE * len(neighbours) + len(cost.model_dump_json())
