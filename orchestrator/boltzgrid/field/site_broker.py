"""Edits the accounts in a deployment's broker folder. Accounts that its user has added are left alone."""

from collections.abc import Iterable, Mapping

from boltzgrid.errors import InputError
from boltzgrid.field.accounts import dg_accounts, status_bytes
from boltzgrid.field.graph import Neighbours
from boltzgrid.field.site_folder import SiteFolder
from boltzgrid_broker import mosquitto
from boltzgrid_broker.access import MAX_PACKET_BYTES
from boltzgrid_broker.passwords import hash_password
from boltzgrid_node.control.costs import Cost
from boltzgrid_node.wire.topics import topic_level

#: Its topic, its readings and its faults. A new deployment leaves twice as much.
_REST_OF_A_STATUS = MAX_PACKET_BYTES // 2


class SiteBroker:
    def __init__(self, site: SiteFolder) -> None:
        self._site = site
        texts = (site.read(site.broker / name) for name in (mosquitto.PASSWORDS, mosquitto.ACL))
        self._files = mosquitto.AccountFiles(*texts)
        #: As they were read, by DG name.
        self.accounts = dg_accounts(site.observer.grid, site.neighbours)
        for name, config in site.nodes.items():
            if config.broker.username not in (None, topic_level(name)):
                raise InputError(
                    f"{site.paths[name]}: broker.username: is not the one that deploy gave it; "
                    "on a broker of your own, change the accounts and configs yourself"
                )

    def set_password(self, usernames: Iterable[str], password: str) -> None:
        for username in usernames:
            self._hash_of(username)  # Refuses an account that is not there.
            self._files.set_hash(username, hash_password(password))
        self._write()

    def enrol(self, name: str, password: str) -> None:
        """A new DG, whose rights come with `follow`."""
        if self._files.hash_of(username := topic_level(name)) is not None:
            raise InputError(f"{name!r}: the broker has an account of that name; give the DG another")
        self._files.set_hash(username, hash_password(password))

    def follow(self, neighbours: Neighbours, costs: Mapping[str, Cost]) -> None:
        """Give the DGs the accounts and rights of another graph."""
        site = self._site
        before = {account.username: account for own in self.accounts.values() for account in own}
        for accounts in dg_accounts(site.observer.grid, neighbours).values():
            for account in accounts:
                if (earlier := before.pop(account.username, None)) is None:
                    # A DG's accounts share its password, which therefore need not be at hand.
                    self._files.set_hash(account.username, self._hash_of(accounts[0].username))
                self._files.change_rights(earlier, account)
        for username in before:
            self._files.remove(username)
        self._write()
        self._allow_statuses(max(status_bytes(neighbours[name], costs[name]) for name in neighbours))

    def _allow_statuses(self, size: int) -> None:
        """Mosquitto reads its limit on packets only at its start, so the limit stays while it can."""
        site, path = self._site, self._site.broker / mosquitto.CONFIG
        if mosquitto.allowing_packets(config := site.read(path), _REST_OF_A_STATUS + size) != config:
            site.write(path, mosquitto.allowing_packets(config, MAX_PACKET_BYTES + size))
            site.broker_action = "restart"
            site.notes.append(
                "A status may now be longer than the broker allows, and only a restart raises that limit. "
                "The nodes hold their flows until they have reconnected."
            )

    def _hash_of(self, username: str) -> str:
        if (password_hash := self._files.hash_of(username)) is None:
            path = self._site.broker / mosquitto.PASSWORDS
            raise InputError(f"{path}: has no account {username}; put back the file that deploy wrote")
        return password_hash

    def _write(self) -> None:
        for name, text in self._files.texts().items():
            self._site.write(self._site.broker / name, text)
