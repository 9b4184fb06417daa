"""Random histories on the real engine: nothing is lost or closed twice, every request ends, and nobody deadlocks."""

import contextlib
import shutil
import tempfile
from collections import Counter
from itertools import combinations
from pathlib import Path

import apsw
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from core.crew import HOUR, MINUTE, Crew, Wire, crash
from teammates import Refused
from teammates.guard import globs
from teammates.protocol.kinds import CLOSING, REQUESTS
from teammates.protocol.states import ENDINGS

NAMES = ["ana", "bo", "cy", "di"]
LABELS = {"ana": [], "bo": ["qa"], "cy": ["qa"], "di": ["qa"]}
names, picks = st.sampled_from(NAMES), st.integers(0, 50)


def pick(items, index):
    return items[-1 - index % len(items)] if items else None


class OneStore(RuleBasedStateMachine):
    machines = "a"

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.crews = {id: Crew(self.folder / id, 1_900_000_000 + n * HOUR) for n, id in enumerate(self.machines)}
        self.wire = Wire(*self.crews.values()) if len(self.crews) > 1 else None
        self.place = {name: self.machines[n % len(self.machines)] for n, name in enumerate(NAMES)}
        self.agents, self.handed = {}, {}
        self.sent = []  # (machine, message)
        self.outcomes = {}
        self.read = Counter()  # (message, reader)
        self.abandoned = False
        for name in NAMES:
            self.start(name)
        self.carry()

    def carry(self):
        if self.wire:
            self.wire.flush()

    def start(self, name, takeover=False):
        busy = "reject" if name == "di" else None
        crew = self.crews[self.place[name]]
        self.agents[name] = crew.agent(name, labels=LABELS[name], when_busy=busy, takeover=takeover, folder=self.folder)
        self.handed[name] = []

    @contextlib.contextmanager
    def acting(self, name):
        """A refusal is a fine outcome of a random act. Any other error is a fault."""
        if name not in self.agents:
            self.start(name, takeover=True)
        try:
            yield self.agents[name]
        except Refused as refusal:
            if refusal.code == "taken_over":
                crash(self.agents.pop(name))

    def keep(self, name, message):
        self.sent.append((self.place[name], message))

    def requests(self, sender=None):
        return [it for _, it in self.sent if it.kind in REQUESTS and sender in (None, it.sender)]

    @initialize(abandoned=st.booleans())
    def choose_the_end(self, abandoned):
        self.abandoned = abandoned

    @rule(
        name=names,
        to=st.sampled_from([*NAMES, "@qa", "bo,cy"]),
        kind=st.sampled_from(["question", "task"]),
        priority=st.sampled_from(["normal", "normal", "high", "urgent"]),
        extra=st.sampled_from([None, None, "deadline", "supersedes", "after", "any", "any", "attach"]),
        index=picks,
    )
    def ask(self, name, to, kind, priority, extra, index):
        with self.acting(name) as agent:
            other = pick([it for it in self.requests(None if index % 2 else name) if it.kind != "clarify"], index)
            (self.folder / "file").write_bytes(b"x" * 200_000)
            options = {
                "deadline": {"deadline": 10 * MINUTE},
                "supersedes": {"supersedes": other and other.id},
                "after": {"after": [other.id] if other else []},
                "any": {"any": True},
                "attach": {"attach": [self.folder / "file"]},
            }.get(extra, {})
            self.keep(name, agent.ask("@qa" if extra == "any" else to, "work", kind, priority=priority, **options))

    @rule(name=names, to=names, kind=st.sampled_from(["note", "decision"]))
    def tell(self, name, to, kind):
        with self.acting(name) as agent:
            self.keep(name, agent.tell(to, "needle", kind))

    @rule(name=names, proof=st.sampled_from([True, True, True, False]))
    def deliver(self, name, proof):
        with self.acting(name) as agent:
            self.handed[name] += [id for it in agent.look(steers=True).deliveries for id in it.ids]
            if proof:
                self.confirm(name)

    def confirm(self, name):
        self.agents[name].confirm(self.handed[name])
        self.read.update((id, name) for id in self.handed[name])
        self.handed[name] = []

    @rule(name=names, index=picks, any_request=st.booleans(), kind=st.sampled_from([*CLOSING, "update", "clarify"]))
    def reply(self, name, index, any_request, kind):
        with self.acting(name) as agent:
            if request := pick(self.requests() if any_request else agent.pending(), index):
                self.keep(name, agent.reply("result", request.id, kind))

    @rule(name=names, how=st.sampled_from(["ok", "ok", "ok", "aborted", "error", "429", "prompted"]))
    def end_run(self, name, how):
        with self.acting(name) as agent:
            self.handed[name] = []
            if how == "ok":
                agent.run_ended()
            elif how == "aborted":
                agent.run_aborted()
            elif how == "prompted":
                agent.run_started(by_human=True)
            else:
                agent.run_failed(how)

    @rule(name=names, how=st.sampled_from(["crash", "crash", "close", "leave"]))
    def stop(self, name, how):
        with self.acting(name) as agent:
            if how != "crash":
                getattr(agent, how)()
            crash(self.agents.pop(name))

    @rule(name=names, index=picks, how=st.sampled_from(["cancel", "cancel", "retry", "resolve"]))
    def overrule(self, name, index, how):
        with self.acting(name) as agent:
            if how == "resolve" and (request := pick(agent.pending(), index)):
                agent.resolve(request.id, "no need")
            elif how != "resolve" and (request := pick(self.requests(name), index)):
                getattr(agent, how)(request.id)

    @rule(seconds=st.sampled_from([5, 11 * MINUTE, 21 * MINUTE, 25 * HOUR]))
    def pass_time(self, seconds):
        for crew in self.crews.values():
            crew.now += seconds
            crew.team.roster()

    @rule(name=names, glob=st.sampled_from(["src/**", "src/*.py", "src/a.py", "**/a.*", "docs", "docs/a.md", None]))
    def claim(self, name, glob):
        with self.acting(name) as agent:
            agent.claim(glob) if glob else agent.release()

    def query(self, id, sql):
        with contextlib.closing(apsw.Connection(f"{self.crews[id].team.root}/team.db")) as db:
            return db.execute(sql).fetchall()

    @invariant()
    def the_books_balance(self):
        for id in self.crews:
            counted = "SELECT recipient, lane, rank, count(*) FROM offer WHERE lane != 'done' GROUP BY 1, 2, 3"
            assert self.query(id, counted) == self.query(id, "SELECT * FROM shelf WHERE count != 0")
            assert not self.query(id, "SELECT * FROM offer WHERE outcome IS NOT NULL AND lane != 'done'")
            assert not self.query(id, "SELECT * FROM event WHERE event = 'dropped'")

    @invariant()
    def nothing_closes_twice(self):
        for id in self.crews:
            ended = "SELECT id, recipient, offer, outcome, reply FROM offer WHERE outcome NOT NULL AND origin = ''"
            for message, recipient, offer, *outcome in self.query(id, ended):
                assert self.outcomes.setdefault((message, recipient, offer), outcome) == outcome
            current = "SELECT id FROM offer WHERE origin = '' AND NOT replaced GROUP BY id, ifnull(pool, recipient)"
            assert not self.query(id, f"{current} HAVING count(*) > 1")
            in_time = """SELECT it.re FROM message it JOIN message request ON request.id = it.re AND request.origin = ''
                WHERE it.kind IN ('answer', 'fail') AND NOT it.late GROUP BY it.re, it.author HAVING count(*) > 1"""
            assert not self.query(id, in_time)

    @invariant()
    def no_claims_overlap(self):
        for crew in self.crews.values():
            for one, other in combinations([it for it in crew.team.claims() if it.tree], 2):
                assert one.holder == other.holder or not globs.overlap(one.glob, other.glob)

    def open_mail(self, requests_only):
        found = [self.crews[id].team.show(message.id) for id, message in self.sent]
        return [
            (message.kind, message.id, name, receipt)
            for message in found
            for name, receipt in message.receipts.items()
            if receipt.state not in ENDINGS
            and (message.kind in REQUESTS or not (requests_only or receipt.state == "seen"))
        ]

    def cooperate(self, name):
        """One run of a good agent: it answers each request that it has seen, unless that waits for another."""
        with self.acting(name) as agent:
            self.deliver(name, proof=True)
            ids, _ = agent.ride(new_run=True)
            self.handed[name] += ids
            self.confirm(name)
            for request in agent.status().active:
                awaited = f"SELECT 1 FROM offer WHERE awaited_by = '{request.id} {name}' AND lane != 'after'"
                if not self.query(self.place[name], awaited):
                    with contextlib.suppress(Refused):  # answering one may have ended another
                        agent.reply("done", request.id)
            agent.run_ended()

    def finish(self):
        self.carry()
        if self.abandoned:  # only the timers are left
            for agent in self.agents.values():
                crash(agent)
            for _ in range(3 + len(self.requests())):
                self.pass_time(25 * HOUR)
                self.carry()
            assert not self.open_mail(requests_only=True)
            return
        for name in NAMES * 2:  # no timer helps here, so a deadlock shows
            with self.acting(name) as agent:
                agent.run_started(by_human=True)
                agent.run_ended()
            self.carry()
        for _ in range(10 + 2 * len(self.sent)):
            for name in NAMES:
                self.cooperate(name)
                self.carry()
            if not (left := self.open_mail(requests_only=False)):
                break
        assert not left
        for id, message in self.sent:
            receipts = self.crews[id].team.show(message.id).receipts
            assert receipts
            for name, receipt in receipts.items():
                assert message.kind in REQUESTS or receipt.state != "seen" or self.read[message.id, name]
                assert message.kind not in REQUESTS or self.crews[id].team.show(receipt.reply).re == message.id
        for crew in self.crews.values():
            decisions = {it.id for _, it in self.sent if it.kind == "decision"}
            assert decisions == {it.id for it in crew.team.decisions()}
            assert decisions <= {it.id for it in crew.team.search("needle", limit=1000)}

    def teardown(self):
        try:
            self.finish()
            self.the_books_balance()
            self.nothing_closes_twice()
        finally:
            for crew in self.crews.values():
                crew.close()
            shutil.rmtree(self.folder)


class TwoStores(OneStore):
    machines = "ab"

    @rule(source=st.sampled_from("ab"), lane=st.sampled_from([0, 0, 1]), size=st.sampled_from([1, 600, 1 << 20]))
    def pick_up(self, source, lane, size):
        self.wire.pick_up(source, lane, size)

    @precondition(lambda self: self.wire.in_flight)
    @rule(index=picks, ack=st.booleans())
    def drop_off_late_or_again(self, index, ack):
        self.wire.drop_off(-1 - index % len(self.wire.in_flight), ack)

    @rule()
    def catch_up(self):
        self.wire.flush()

    @rule(name=names)
    def move_to_the_other_machine(self, name):
        if name in self.agents:
            crash(self.agents.pop(name))
        self.wire.flush()  # a takeover that has not heard of the last one may lose to it
        self.place[name] = "b" if self.place[name] == "a" else "a"
        self.start(name, takeover=True)


SETTINGS = settings(
    max_examples=60,
    stateful_step_count=50,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
TestOneStore, TestTwoStores = OneStore.TestCase, TwoStores.TestCase
TestOneStore.settings = TestTwoStores.settings = SETTINGS
