"""Swim mode has the mesh's direct links, but the program `serf` alone says whom to dial and who has failed.

Serf runs the SWIM protocol on the gossip port, which is the one to listen on and so the seed's. Packets go to a second
port, the delivery port, which each machine publishes in serf's table of nodes.
"""

import asyncio
import contextlib
import socket

from teammates.net.addresses import Address
from teammates.net.mesh import Mesh
from teammates.net.problem import Problem
from teammates.net.serf import Rpc, Sidecar
from teammates.net.transport import CONNECT_SECONDS, Setup, back_off, not_a_link, unreachable, wrong_token


class Swim(Mesh):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._alive: dict[str, Address] = {}  # Each live machine's gossip address.
        self._losses = 0  # How often a machine has left or failed.
        self._changed = asyncio.Event()
        self._rpc: Rpc | None = None

    async def run(self) -> None:
        gossip = await self._gossip_address()
        try:
            delivery = gossip._replace(port=gossip.port % 65535 + 1).free()  # Easy to open in a firewall.
        except Problem:
            delivery = gossip._replace(port=0).free()
        self.ports = f"{gossip} (gossip, TCP and UDP) and {delivery} (delivery, TCP)"
        tags = {"gossip": str(gossip.to_hand_out()), "delivery": str(delivery.to_hand_out())}
        sidecar = Sidecar(self.setup, gossip, tags)
        own = {gossip, gossip.to_hand_out()}
        self.tries = {str(address): None for address in own}
        seeds = {*self.seeds, *self.remembered().values()} - own
        async with self.serve(delivery), sidecar.running(), sidecar.connect() as self._rpc, self.tasks:
            self.started = True
            self.tasks.create_task(self._follow(sidecar))
            self.tasks.create_task(self.own_address.raise_when_moved())
            for seed in seeds:
                self.tasks.create_task(self._join(sidecar, seed))
            while True:
                await self._changed.wait()
                self._changed.clear()
                await self._read_nodes(self._rpc)

    async def flush(self) -> None:
        if self._rpc:
            self._rpc.tell("leave", None)
            await asyncio.sleep(0.3)  # Time for one round of gossip to spread it.
        await super().flush()

    def learn(self, machine: str, address: Address, others: dict[str, Address], *, first: bool) -> None:
        """Serf holds its events back for seconds, but its table may know a new caller already."""
        if first or machine not in self._alive:
            self._changed.set()

    async def _gossip_address(self) -> Address:
        """Serf takes only an IP address. After a crash, the last run's sidecar may hold the port for a moment more."""
        for tries_left in reversed(range(10)):
            try:
                self.own_address.to_bind.free()
                with self.own_address.to_bind.bind(socket.SOCK_DGRAM) as bound:
                    address = Address(*bound.getsockname()[:2])
                break
            except Problem:
                if not tries_left:
                    raise
                await asyncio.sleep(0.1)
        return address

    async def _follow(self, sidecar: Sidecar) -> None:
        """Have the table of nodes read again whenever serf reports a change."""
        async with sidecar.connect() as events:
            events.tell("stream", {"Type": "member-join,member-leave,member-failed,member-update"})
            while await events.read():
                self._changed.set()

    async def _read_nodes(self, rpc: Rpc) -> None:
        alive = {}
        for node in sorted(await rpc.nodes(), key=lambda node: node.name):  # A machine's newest run comes last.
            machine = node.name.partition(".")[0]
            if node.status == "alive" and machine != self.machine:
                with contextlib.suppress(KeyError, Problem):  # Tags are hints; TLS decides who answers.
                    self.dial(machine, Address.parse(node.tags["delivery"]))
                    alive[machine] = Address.parse(node.tags["gossip"])
        for machine in self._alive.keys() - alive.keys():
            self._losses += 1
            self.addresses.pop(machine, None)
            self.setup.listener.lost(machine)
        if alive.items() - self._alive.items():
            self.remember(self.remembered() | alive)
        self._alive = alive

    async def _join(self, sidecar: Sidecar, seed: Address) -> None:
        """Join through a seed until that works, and again after any loss, which may be that of the seed's machine.

        Serf does not call a machine that has left, and that machine may be unable to call this one when it returns.
        """
        losses_when_joined = None
        failures = 0
        while True:
            knows_seed = losses_when_joined == self._losses or seed in self._alive.values()
            if not (self._alive and knows_seed):
                async with sidecar.connect() as rpc:
                    losses_when_joined = self._losses if await self._join_once(rpc, seed) else None
            failures += 1
            await back_off(failures)

    async def _join_once(self, rpc: Rpc, seed: Address) -> bool:
        what = str(seed)
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                # Serf makes one join at a time, so a seed that does not answer would hold up the others for 10 s.
                _, writer = await asyncio.open_connection(*seed)
                writer.close()
                complaint = await rpc.join(what)
        except OSError as error:
            self.tries[what] = unreachable(what, error)
            return False
        if not complaint:
            await self._read_nodes(rpc)
            self.tries[what] = None
        elif "decrypt" in complaint:
            self.tries[what] = wrong_token(what)
        elif "dial" not in complaint and "resolve" not in complaint:
            self.tries[what] = not_a_link(what, "swim")
        else:
            self.tries[what] = unreachable(what, OSError(complaint.rpartition(": ")[2].strip()))
        return not complaint
