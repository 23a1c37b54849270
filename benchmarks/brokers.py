"""What each broker costs, on a ring of seven DGs at 50 Hz. It prints a table, and needs Linux and Mosquitto.

python benchmarks/brokers.py
"""

import asyncio
import os
import socket
import subprocess
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

import aiomqtt
import psutil

from boltzgrid_broker.access import Account, accounts_for
from boltzgrid_broker.launch import free_port, write_broker

DGS, TICK_S, TICKS, PAYLOAD_BYTES = 7, 0.02, 250, 150
HOST, PATIENCE_S = "127.0.0.1", 60


def cpu_s(pid: int) -> float:
    """psutil's count moves in steps of 10 ms, which is too coarse here."""
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


async def send(client: aiomqtt.Client, account: Account) -> None:
    start, edges = time.monotonic(), [topic for topic in account.writes if "/edge/" in topic]
    for tick in range(TICKS):
        await asyncio.sleep(start + tick * TICK_S - time.monotonic())
        for topic in edges:
            await client.publish(topic, bytes(PAYLOAD_BYTES))


async def receive(client: aiomqtt.Client, account: Account) -> None:
    """It waits for every message, so a lost one fails the benchmark."""
    for _ in range(TICKS * len(account.reads)):
        await anext(client.messages)


async def measure(kind: str, broker: psutil.Process, port: int, accounts: list[Account]) -> None:
    async with asyncio.timeout(PATIENCE_S), AsyncExitStack() as stack:
        while not any(each.status == psutil.CONN_LISTEN for each in broker.net_connections()):
            await asyncio.sleep(0.05)
        clients, options = [], [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]
        for account in accounts:
            login = {"username": account.username, "password": account.password}
            client = await stack.enter_async_context(
                aiomqtt.Client(HOST, port, socket_options=options, **login)
            )
            await client.subscribe([(topic, 0) for topic in account.reads])
            clients.append(client)
        before_s = cpu_s(broker.pid)
        await asyncio.gather(*map(send, clients, accounts), *map(receive, clients, accounts))
        per_message_s = (cpu_s(broker.pid) - before_s) / (TICKS * 2 * DGS)
    print(f"| {kind} | {1e6 * per_message_s:.0f} µs | {broker.memory_info().rss / 2**20:.0f} MiB |")


def main() -> None:
    ring = {f"DG{dg}": [f"DG{(dg + step) % DGS}" for step in (-1, 1)] for dg in range(DGS)}
    accounts = list(accounts_for("ring", ring).values())
    print("| broker | CPU per message | resident memory |")
    print("|---|---|---|")
    for kind in ("mosquitto", "embedded"):
        with tempfile.TemporaryDirectory() as folder:
            command = write_broker(kind, Path(folder), accounts, HOST, port := free_port())
            with psutil.Popen(command, stderr=subprocess.DEVNULL) as broker:
                try:
                    asyncio.run(measure(kind, broker, port, accounts))
                finally:
                    broker.kill()
    print(f"\nThe load average was {os.getloadavg()[0]:.1f}.")


if __name__ == "__main__":
    main()
