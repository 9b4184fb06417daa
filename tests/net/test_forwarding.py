"""The rules of forwarding, between machines in memory. `test_separate_networks.py` has it on real networks."""

import asyncio
from types import SimpleNamespace

import pytest

from teammates.net.forwarding import DIRECT_SECONDS, FROM, HEADER, HELD_BYTES_MAX, NEXT, Forwarding
from teammates.net.gossip import MACHINES_MAX, Gossip
from teammates.protocol.limits import SILENCE_SECONDS


class World:
    """It has a clock that moves only when told."""

    def __init__(self):
        self.now = 0.0
        self.messages = 0
        self.loop = asyncio.new_event_loop()
        self.loop.time = lambda: self.now

    def do(self, action=int, *arguments):
        """Returns when every message that follows has arrived."""
        self.loop.call_soon(action, *arguments)
        for _ in range(20):
            self.loop.run_until_complete(asyncio.sleep(0))

    def wait(self, seconds):
        for _ in range(seconds):
            self.now += 1
            self.do()

    def connect(self, server, *others):
        for other in others:
            for one, two in ((server, other), (other, server)):
                one.neighbours[two.id] = two
                one.forwarding.connected(two.id)
        for other in others:
            self.do(other.forwarding.hear, server.id, Gossip(1, {}, forwards_to=list(server.neighbours)))


class Machine:
    def __init__(self, world, digit):
        self.world, self.id = world, digit * 32
        self.neighbours, self.packets, self.removed, self.unsent = {}, [], set(), 0
        listener = SimpleNamespace(received=self.packets.append, is_removed=self.removed.__contains__, connected=str)
        setup = SimpleNamespace(identity=SimpleNamespace(machine=self.id), hello=b"hello", listener=listener)
        self.forwarding = Forwarding(setup, self)

    def unsent_bytes(self, machine):
        return self.unsent if machine in self.neighbours else None

    def write(self, machine, message):
        self.world.messages += 1
        self.world.loop.call_soon(self.neighbours[machine].forwarding.received, self.id, message)

    def reaches(self, other):
        other.packets.clear()
        self.world.do(self.forwarding.send, other.id, b"packet")
        return b"packet" in other.packets


def header(word, machine):
    return HEADER.pack(word, bytes.fromhex(machine))


@pytest.fixture
def world():
    world = World()
    errors = []
    world.loop.set_exception_handler(lambda _, context: errors.append(context))
    yield world
    world.loop.close()
    assert not errors


@pytest.fixture
def trio(world):
    server, ana, bo = (Machine(world, digit) for digit in "1ab")
    world.connect(server, ana, bo)
    assert ana.forwarding.forwarder_to(bo.id) is None  # A direct connection may yet come.
    world.wait(DIRECT_SECONDS)
    return server, ana, bo


def test_a_route_begins_with_hellos_costs_nothing_after_and_gives_way_to_a_connection(world, trio):
    server, ana, bo = trio
    assert (ana.packets, bo.packets, server.packets) == ([b"hello"], [b"hello"], [])
    before = world.messages
    world.wait(3 * SILENCE_SECONDS)
    assert world.messages == before
    assert ana.reaches(bo)
    world.connect(ana, bo)
    world.do(server.write, ana.id, header(FROM, bo.id) + b"late")
    world.wait(DIRECT_SECONDS)
    assert (ana.forwarding.forwarder_to(bo.id), ana.packets[-1]) == (None, b"late")


def test_a_packet_is_passed_on_once_at_most(world, trio):
    server, ana, bo = trio
    wrapped = header(NEXT, server.id) + b"packet"
    world.do(ana.forwarding.send, bo.id, wrapped)
    assert (bo.packets[-1], server.packets) == (wrapped, [])
    before = world.messages
    world.do(ana.write, server.id, header(NEXT, ana.id) + b"to its sender")
    world.do(ana.write, server.id, header(NEXT, "f" * 32) + b"to nobody")
    world.do(server.write, ana.id, header(NEXT, bo.id) + b"to one that is itself reached through a forwarder")
    assert world.messages == before + 3


@pytest.mark.parametrize("message", [b"", NEXT, FROM + bytes(16)])
def test_a_message_that_is_cut_short_is_left_for_the_link_to_refuse(world, trio, message):
    server, ana, _ = trio
    world.do(ana.write, server.id, message)
    assert server.packets == [message]


def test_what_a_forwarder_holds_and_what_it_can_make_others_remember_are_bounded(world, trio):
    server, ana, bo = trio
    server.unsent = HELD_BYTES_MAX - 1
    assert ana.reaches(bo)
    server.unsent = HELD_BYTES_MAX
    assert not ana.reaches(bo)
    world.do(lambda: [server.write(ana.id, header(FROM, f"{it:032x}") + b"x") for it in range(2 * MACHINES_MAX)])
    assert len(ana.forwarding.offered()) == MACHINES_MAX


def test_nothing_is_forwarded_to_from_or_by_a_removed_machine(world, trio):
    server, ana, bo = trio
    server.removed.add(bo.id)
    assert (ana.reaches(bo), bo.reaches(ana)) == (False, False)
    server.removed.clear()
    cy = Machine(world, "c")
    cy.removed.add(server.id)
    world.connect(server, ana, cy)
    world.wait(DIRECT_SECONDS)
    assert cy.forwarding.forwarder_to(ana.id) is None


def test_a_route_ends_when_the_forwarder_loses_either_end(world, trio):
    server, ana, bo = trio
    world.do(ana.forwarding.hear, server.id, Gossip(1, {}, left=bo.id))
    world.do(bo.forwarding.disconnected, server.id)
    world.wait(DIRECT_SECONDS)
    assert ana.forwarding.forwarder_to(bo.id) is bo.forwarding.forwarder_to(ana.id) is None


def test_a_forwarder_that_passes_nothing_is_replaced_by_one_that_is_then_kept(world, trio):
    server, ana, bo = trio
    other = Machine(world, "2")
    world.connect(other, ana, bo)
    server.unsent = HELD_BYTES_MAX
    world.wait(SILENCE_SECONDS * 3 // 2 + 1)
    for _ in range(SILENCE_SECONDS):
        assert ana.reaches(bo) and bo.reaches(ana)
        world.wait(3)
    assert ana.forwarding.forwarder_to(bo.id) == bo.forwarding.forwarder_to(ana.id) == other.id
