"""The checks after each step: the store's own invariants, and what only one who saw everything can know."""

import contextlib
import itertools
import re
from collections import defaultdict
from typing import NamedTuple

from core.histories import inside, story
from teammates import TeamError
from teammates.protocol.kinds import REQUESTS
from teammates.protocol.states import INTERRUPTED

CATCH_UP_SECONDS = 15
QUIET_SECONDS = 20 * 60
MOVE_ON_SECONDS = 10 * 60
ORDER_SECONDS = 60  # for all of its steps
LABELLED = re.compile(r"any others are data|teammate(?:'s|s')(?: own)? words")


class Broken(AssertionError):
    """The product has broken a promise."""


class Sent(NamedTuple):
    machine: object
    message: object
    awake: dict  # for how long each machine had been awake by then


class Return(NamedTuple):
    moment: int
    at: float
    missed: set  # the machines that it knows that it has been out of touch with


class Witness:
    def __init__(self, world, strict):
        self.world, self.strict = world, strict
        self.breaches = {}  # (rule, sentence): how much of the story had been told
        self.moments = itertools.count(1)
        self.sent = {}  # by id
        self.first_sends = {}  # by machine, name and the sender's own id
        self.stored = defaultdict(dict)  # for each machine, the time of each message
        self.taken_on = defaultdict(set)  # for each machine, the requests that it got from others
        self.outcomes = {}
        self.read = set()  # (id, reader)
        self.learned = set()  # (request, one who was handed its ending)
        self.excused = set()  # requests whose askers need no telling
        self.last_handed = {}  # to each process
        self.parties = {}  # to each secret
        self.asked_for = {}  # for a secret, the pooled request for which its question was asked
        self.updated = set()  # (request, worker), in the run under way
        self.off = {}  # when each request was called off
        self.begun = set()  # (request, machine)
        self.returns, self.troubles = {}, defaultdict(int)
        self.damaged = set()  # messages whose files were tampered with
        self.pruned = set()  # (id, machine)
        self.owners = defaultdict(set)  # for each family of machines, those that it has ever belonged to
        self.orders = {}  # the machine that gave each, and when
        self.withdrawn, self.begun_orders, self.obeyed = set(), set(), set()
        self.clocks_were_right = True
        self._last_events, self._shared = {}, {}

    def breach(self, rule, sentence, cause=None):
        self.breaches.setdefault((rule, sentence), len(self.world.story))
        if self.strict:
            raise Broken(f"{rule}: {sentence}\n\n{story.text(self.world.story)}") from cause

    def expect(self, holds, rule, sentence):
        if not holds:
            self.breach(rule, sentence)

    def has(self, machine, id):
        return id in self.stored[machine]

    # What members do

    def secret(self):
        return f"secret-{next(self.moments)}-"

    def accepted(self, machine, member, message, text):
        self.expect(message.body == text, "not_sent", f"A send gave back {message.id}, which is another message.")
        self.sent.setdefault(message.id, Sent(machine, message, {it: it.awake for it in self.world.machines}))
        if message.receipts:  # else it repeats one that has been pruned
            self.stored[machine].setdefault(message.id, message.created_at)
        if message.re:
            self.acts_on(member, message.re)
        if message.kind == "update":
            self.updated.add((message.re, member.name))
        if message.kind == "answer":
            request = machine.team.show(message.re)
            task = self.sent.get(request.task)
            if not (request.kind == "clarify" and task and task.message.to[0].startswith("@")):  # or any taker is
                self.parties[text] = {message.author, request.author}
            parent = self.sent.get(request.parent)
            if request.kind == "question" and not request.by_human and parent and parent.message.to[0].startswith("@"):
                self.asked_for[text] = request.parent

    def acts_on(self, member, id):
        """Replying to a message, or working under it, shows that it was read."""
        readers = [inside.key_of(member)]
        if inside.is_by_human(member):
            readers += [key for key in inside.column(member.team, "members") if key.startswith("human/")]
        self.read.update((id, key) for key in readers)
        self.learned.update(itertools.product(inside.column(member.team, "closes", id), readers))

    def called_off(self, member, id):
        if sent := self.sent.get(id):
            if sent.machine.team is member.team:  # An asker who has moved can only ask that machine to.
                self.off.setdefault(id, next(self.moments))
            if sent.message.author == inside.key_of(member):
                self.excused.add(id)

    def revived(self, ids):
        for id in ids:
            self.off.pop(id, None)

    def excuse(self, key):
        self.excused.update(id for id, sent in self.sent.items() if sent.message.author == key)

    def left(self, key):
        self.excuse(key)
        self.first_sends = {place: it for place, it in self.first_sends.items() if it[0][0].author != key}

    def prune(self, machine, before, really):
        self.look(machine)
        had = self.stored[machine]
        try:
            list(self.world.call(machine.team.prune, before, really))
        finally:
            self.stored[machine] = dict(inside.rows(machine.team, "messages"))
        for id in had.keys() - self.stored[machine].keys():
            self.pruned.add((id, machine))
            self.expect(really and had[id] < before, "pruned_too_young", f"{machine} has pruned {id}.")
        if really:
            self._check_invariants(machine, swept=True)

    @contextlib.contextmanager
    def ending_a_run(self, machine, agent, background):
        """No reminder comes after an update, during background work, or while a sub-request waits for others.

        A run that was stopped is the exception: the requests with which it would have gone on come again at once.
        """
        machine.team.until_due()
        was_stopped = agent.is_stopping()
        before = inside.column(machine.team, "to_be_reminded", agent.name)
        yield
        after = inside.column(machine.team, "to_be_reminded", agent.name)
        interrupted = inside.column(machine.team, "to_be_reminded_as", agent.name, INTERRUPTED) if was_stopped else []
        for id in sorted({*after} - {*before, *interrupted}):
            if background or (id, agent.name) in self.updated:
                self.breach("early_reminder", f"{agent.name} is reminded of {id}, though it has shown progress.")
            if inside.rows(machine.team, "awaits_others", id, agent.name):
                self.breach("needless_reminder", f"{agent.name} is reminded of {id}, which awaits a sub-request.")
        self.updated = {it for it in self.updated if it[1] != agent.name}

    # What members are handed

    def delivered(self, machine, member, delivery):
        message = delivery.message
        if message.kind in REQUESTS:
            self._check_not_called_off(machine, message.id)
            self.begun.add((message.id, machine))
        if message.kind in REQUESTS and message.deadline_at and self.clocks_were_right:
            self.expect(message.deadline_at > machine.clock(), "past_deadline", f"{message.id} is delivered too late.")
        self.last_handed[member] = [message.id]
        self.handed(machine, member, delivery.ids, delivery.text, message)

    def shown(self, machine, member, messages):
        self.handed(machine, member, [message.id for message in messages])
        for message in messages:
            self._check_secrets(member, message.body + "".join(it.body for it in message.results), message)

    def handed(self, machine, member, ids, text="", message=None):
        key = inside.key_of(member)
        for id in ids:
            self.read.add((id, key))
            self.updated.discard((id, key))
            self.learned.update((request, key) for request in inside.column(machine.team, "closes", id))
        self._check_secrets(member, text, message)
        self._check_labels(member, text)

    def _check_secrets(self, member, text, message):
        """An answer is for its two parties and people, and for those to whom one of them hands it on.

        One that a worker got for a request from a pool is also for that request's later takers.
        """
        readers = {inside.key_of(member)}
        if message and message.after:
            readers.add("human/" if message.by_human else message.author)
        for secret in re.findall(r"secret-\d+-", text):
            allowed = readers & self.parties.get(secret, readers) or any(it.startswith("human/") for it in readers)
            has_taken_over = (self.asked_for.get(secret), inside.key_of(member)) in self.read
            self.expect(
                allowed or has_taken_over, "secret_leaks", f"{member.name} has read {secret}, and is no party to it."
            )

    def _check_labels(self, member, text):
        for frame in re.findall(r"(?ms).*?(?:^\[end.*?$|\Z)", text) if "words-of-" in text else ():
            for line in frame.splitlines():
                if line.startswith("> "):
                    self._check_typed(member, line)
                    continue
                for words in re.findall(r"words-of-[\w-]+", line):
                    if words.startswith((f"words-of-{member.name}-", "words-of-human-")):
                        continue
                    self.expect(line.startswith("| "), "words_outside_bars", f"{member.name} reads {words} unbarred.")
                    self.expect(LABELLED.search(frame), "words_unlabelled", f"{member.name} reads {words} as ours.")

    def _check_typed(self, member, line):
        typed = [f"{it.message.subject} {it.message.body}" for it in self.sent.values() if it.message.typed]
        for words in re.findall(r"words-of-[\w-]+", line):
            is_typed = any(words in text for text in typed)
            self.expect(is_typed, "words_pass_for_typed", f"{member.name} reads {words} as its user's.")

    # Work that was called off

    def troubled(self, machine):
        self.troubles[machine] = next(self.moments)
        self.returns.pop(machine, None)

    def came_back(self, machine, knows):
        """A machine `knows` of a sleep or a restart. Of a partition it knows only if its link has noticed."""
        there = [it for it in self.world.live if it.online and not it.full and it.talks_to(machine)]
        missed = {it for it in there if knows or not machine.reaches(it)}
        if machine.online:
            self.returns[machine] = Return(next(self.moments), self.world.now, missed)

    def is_catching_up(self, machine):
        return machine in self.returns and self.world.now - self.returns[machine].at < CATCH_UP_SECONDS

    def _check_not_called_off(self, machine, id):
        if id not in self.off or (id, machine) in self.begun:
            return
        origin, back = self.sent[id].machine, self.returns.get(machine)
        could_know = (
            self.is_catching_up(machine)
            and max(self.off[id], self.troubles[origin]) < back.moment
            and origin in back.missed
            and machine.reaches(origin)
            and not (self.world.loss or machine.full)
        )
        if origin is machine or could_know:
            self.breach("called_off_work_runs", f"{id} was called off on {origin}, and then delivered on {machine}.")

    # The stores

    def look(self, acted=None):
        """Check the machine that has acted, or else each one on which something has happened."""
        for machine in self.world.live:
            if machine.running and acted in (None, machine):
                last = inside.rows(machine.team, "last_event")
                if acted or last != self._last_events.get(machine):
                    self._last_events[machine] = last
                    self._check_invariants(machine)
                    self._check_rows(machine)
                    self._check_authority(machine)
        if acted is None:
            self.check_agreement()

    def _check_invariants(self, machine, swept=False):
        """Only a prune has to clear away what a killed sender has left."""
        try:
            found = inside.breaches(machine.team)
        except Exception as error:
            if not (machine.full and isinstance(error, TeamError)):
                self.breach("store_unusable", f"No transaction begins on {machine}: {error!r}.", error)
            return
        for rule, problem, id in found:
            excused = (rule == "missing_file" and id in self.damaged) or (rule == "stray_file" and not swept)
            self.expect(excused, rule, f"On {machine}: {problem}")

    def _check_rows(self, machine):
        team = machine.team
        had, self.stored[machine] = self.stored[machine], dict(inside.rows(team, "messages"))
        for id in had.keys() - self.stored[machine].keys():
            self.breach("lost", f"{id} is no longer on {machine}.")
        for id, reader in set(inside.rows(team, "seen")) - self.read:
            self.breach("never_read", f"{machine} says that {reader} has seen {id}.")
        for id, recipient, offer, *outcome in inside.rows(team, "outcomes"):
            before = self.outcomes.get((machine, id, recipient, offer))
            if before is None:
                self.outcomes[machine, id, recipient, offer] = outcome
                self._check_time_out(id, *outcome)
            elif before != outcome:
                self.breach("closed_again", f"{id} closed as {before}, and then as {outcome}.")
        for detail in inside.column(team, "dropped"):
            self.breach("dropped", f"{machine} has dropped {detail}.")
        for key in inside.column(team, "gone"):
            self.excuse(key)
        self.taken_on[machine].update(inside.column(team, "taken_on"))

    def _check_authority(self, machine):
        """Only an owner's word counts, and only their orders are obeyed, while they are fresh."""
        owners = self.owners[machine.family]
        for id in inside.column(machine.team, "typed"):
            source = self.sent[id].machine.family if id in self.sent else machine.family
            counts = source == machine.family or any(source in {it, *self.owners[it]} for it in owners)
            self.expect(counts, "false_word", f"{machine} takes {id} for its own person's word.")
        for id in (set(inside.column(machine.team, "orders_obeyed")) & self.orders.keys()) - self.obeyed:
            self.obeyed.add(id)
            giver, at = self.orders[id]
            self.expect(giver.family in owners, "false_order", f"{machine} obeys {id}, which is not its owner's.")
            self.expect(id not in self.withdrawn, "withdrawn_order", f"{machine} obeys {id}, which was withdrawn.")
            is_fresh = self.world.now - at < ORDER_SECONDS or not self.clocks_were_right
            self.expect(is_fresh, "late_order", f"{machine} obeys {id} after {self.world.now - at:.0f} s.")

    def _check_time_out(self, id, outcome, reply):
        """Time asleep counts for deadlines only."""
        sent = self.sent.get(id)
        if outcome == "timed_out" and sent and not sent.message.deadline_at and self.clocks_were_right:
            awake = max(machine.awake - sent.awake.get(machine, 0) for machine in self.world.machines)
            soonest = QUIET_SECONDS if reply else MOVE_ON_SECONDS  # with no notice, it has only moved to another worker
            soonest = min(soonest, sent.message.limit or soonest)
            self.expect(awake >= soonest, "timed_out_early", f"{id} timed out after {awake:.0f} s awake.")

    def disputes(self, key, home):
        """Whether the name was taken from its home by a machine that was gone before its home heard of that."""
        ours = inside.rows(home.team, "epoch", key)
        return any(inside.rows(other.team, "epoch", key) > ours for other in self.world.live)

    def in_step(self):
        machines = self.world.machines
        return (
            all(it.online for it in machines)
            and all(one.reaches(other) for one, other in itertools.permutations(machines, 2))
            and not any(inside.rows(it.team, "busy_with") for it in machines)
        )

    def check_agreement(self):
        """No machine passes on another's records, so this holds only while all of them are there."""
        if len(self.world.machines) < 2 or not self.in_step():
            return
        if len({frozenset(self._view(machine)) for machine in self.world.machines}) > 1:
            self._shared.clear()  # a write that failed has made the log as long as the next one leaves it
        first, *others = (self._view(machine) for machine in self.world.machines)
        for other in others:
            for what, value in sorted(first ^ other, key=str):
                self.breach(f"disagree_on_{what}", f"Only some machines have {value}.")

    def _view(self, machine):
        version = machine.team, inside.log_length(machine.team)
        if self._shared.get(machine, (None,))[0] != version:
            self._shared[machine] = version, set(inside.rows(machine.team, "shared"))
        return self._shared[machine][1]
