"""A link whose disk is full fails at every step, and so falls silent. Neither it nor a newcomer is misled by that."""

import contextlib
from types import SimpleNamespace

import psutil
import pytest

from core.local import LocalTeam
from demo.sandbox import until
from demo.script import WAIT_SECONDS as SOON
from teammates.engine.machines import streams
from teammates.net import link, machines
from teammates.net.envelopes import Credential
from teammates.net.exchange import Exchange
from teammates.net.known import Known


class Links(contextlib.ExitStack):
    """Exchanges in this process, on one clock, with a wire that loses nothing."""

    def __init__(self, folder):
        super().__init__()
        self.now, self._folder, self._nodes = 0, folder, {}

    def join(self, letter, member):
        local = self.enter_context(contextlib.closing(LocalTeam(self._folder / letter)))
        local.set_engines(starts_link=False)
        self.enter_context(local.member(member))
        engine = local.team.engine
        bell = self.enter_context(contextlib.closing(engine.bell()))
        with engine as tx:
            streams.switch(tx, True)
            streams.register_link(tx, letter * 32, bell.name)
            credential = Credential(letter * 32, letter, tx.settings.store, 1)

        def send(machine, envelope, _):
            self._nodes[machine].exchange.received(credential, envelope, self.now)

        local.exchange = Exchange(credential, engine, SimpleNamespace(stores=False, ready=bool, send=send))
        for other in self._nodes.values():
            other.exchange.received(credential, None, self.now)
            local.exchange.received(other.exchange.credential, None, self.now)
        self._nodes[credential.machine] = local
        return local

    def run(self, seconds, *able_to_write):
        for _ in range(seconds):
            self.now += 1
            for local in self._nodes.values():
                local.now += 1
            for local in able_to_write:
                local.exchange.step(self.now)


@pytest.fixture
def links(tmp_path):
    with Links(tmp_path) as links:
        yield links


def test_a_newcomer_is_told_of_a_machine_that_had_just_fallen_silent(links):
    here, full = links.join("a", "ana"), links.join("b", "bo")
    links.run(5, here, full)
    new = links.join("c", "cy")
    links.run(5, here, new)
    assert {it.name for it in new.team.roster()} & {"ana", "bo"} == {"ana"}
    links.run(8, here, new)
    assert new.status("bo") == "unreachable"
    links.run(8, here, full, new)
    assert new.status("bo") == full.status("bo")


def test_a_silent_machine_is_not_shown_as_connected_by_a_link_that_cannot_store_that(links):
    full, there = links.join("a", "ana"), links.join("b", "bo")
    links.run(5, full, there)

    def shown():
        contacts = {id: link._contact(it, links.now, None, True) for id, it in full.exchange.remotes.items()}
        (view,) = machines.views(full.team, SimpleNamespace(contacts=contacts))
        return view.reachable, view.round_trip_ms is not None

    assert shown() == (True, True)
    links.now += 11
    assert full.team.engine.read(lambda tx: tx.machines())[0].reachable
    assert shown() == (False, False)


def test_a_newcomer_is_admitted_although_its_credential_can_be_saved_only_later(tmp_path):
    path, new = tmp_path / "known.json", Credential("c" * 32, "new", "its", 1)
    known = Known(path, "ours")
    path.mkdir()  # No file can take its place.
    assert known.admit(new, "here") == new
    path.rmdir()
    known.admit(new, "here")
    assert Known(path, "ours").names() == {new.machine: "new"}


@pytest.mark.long
@pytest.mark.linux
def test_a_newcomer_learns_the_members_of_a_link_that_has_just_become_unable_to_write(cluster):
    here, full = cluster.add(2)
    bo = full.member("bo")
    here.knows("bo")
    process = full.link()
    _, most = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (0, most))
    (new,) = cluster.add(1)
    until(lambda: new.roster().get("bo") == "unreachable", new.roster, 30)
    new.member("cy").tell("bo", "for when there is room")
    process.rlimit(psutil.RLIMIT_FSIZE, (most, most))
    assert bo.recv(SOON, notes=True)
