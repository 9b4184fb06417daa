"""When the host loop has a headless worker begin a new conversation. The adapter here only notes what it is asked."""

import contextlib
import itertools

import pytest

from demo.sandbox import until
from rig.project import CHECK, Project, write
from teammates.host.joining import JoinAs
from teammates.host.loop import HostLoop


class Worker:
    """`heard` has the conversation in which each message reached it."""

    harness, wakes, injects_while_running = "test", True, False

    def __init__(self, project, is_headless=True, session=0):
        self.is_headless = is_headless
        self.heard = []
        self._sessions = itertools.count(session)
        self.loop = HostLoop(self, str(project.root), project.machine.env)
        self.loop.session = str(next(self._sessions))
        self.loop.join(JoinAs("t", "bo"))
        self.loop.ready()

    def inject(self, injection):
        self.heard += [(id, self.loop.session) for id in injection.ids]
        self.loop.seen(injection.ids)

    def start_over(self):
        self.loop.new_session(str(next(self._sessions)))
        self.loop.ready()

    def seat_changed(self):
        pass

    def tell_human(self, text):
        pass

    def take(self, message):
        """Returns the conversation in which it comes."""
        self.heard.clear()
        return until(lambda: self.loop.pump() or dict(self.heard).get(message.id), message.body)

    def answer(self, task, files):
        write(self.loop.agent.folder, files)
        self.loop.record()
        self.loop.agent.reply("Done.", task.id)
        self.loop.run_ended()


@pytest.fixture
def project():
    with contextlib.closing(Project()) as project:
        project.tie("--check", CHECK)
        yield project


@pytest.fixture
def ask(project):
    ana = project.member("ana")
    return lambda text, kind="task", **options: ana.ask("bo", text, kind, **options)


@pytest.fixture
def start(project):
    workers = []

    def start(worktree=True, **options):
        if worktree and not workers:
            project.worker("bo")
        workers.append(Worker(project, **options))
        return workers[-1]

    yield start
    for worker in workers:
        worker.loop.close()


def conversations_of(bo, ask, *jobs):
    found = []
    for text, files in jobs:
        task = ask(text)
        found.append(bo.take(task))
        bo.answer(task, files)
    return found


def test_a_task_stays_in_the_conversation_only_if_it_names_a_file_of_the_last(start, ask):
    jobs = [
        ("As a.txt says, add a page.", {"page.txt": "new\n"}),
        ("Style `page.txt`, which may not have landed yet.", {"style.txt": "new\n"}),
        ("Is a.txt right?", {}),
        ("Then leave a.txt alone.", {}),
        ("Name no file.", {}),
    ]
    assert conversations_of(start(), ask, *jobs) == ["0", "0", "1", "1", "2"]


@pytest.mark.parametrize("options", [{"is_headless": False}, {"worktree": False}], ids=["screen", "no worktree"])
def test_other_members_keep_their_conversation(start, ask, options):
    assert conversations_of(start(**options), ask, ("See a.txt.", {}), ("See b.txt.", {})) == ["0", "0"]


def test_a_return_and_a_question_begin_no_conversation(project, start, ask):
    bo = start()
    first = ask("Change a.txt.")
    bo.take(first)
    second = ask("Change b.txt.", priority="urgent")
    bo.answer(first, {"a.txt": "BAD\n"})
    assert bo.take(second) == "1"  # while the first is being checked
    bo.answer(second, {"b.txt": "good\n"})
    assert bo.take(first) == "1"
    bo.answer(first, {"a.txt": "good\n"})
    assert bo.take(ask("How are you?", "question")) == "1"


def test_a_task_that_waits_for_the_human_keeps_its_conversation_while_others_are_done(project, start, ask):
    bo = start()
    first = ask("Change a.txt.")
    bo.take(first)
    bo.loop.record()
    question = bo.loop.agent.ask("human", "How?")
    bo.loop.run_ended()
    assert conversations_of(bo, ask, ("Change b.txt.", {"b.txt": "new\n"})) == ["0"]
    assert bo.take(project.member("human").reply("Like so.", question.id)) == "0"


@pytest.mark.long_repeats
@pytest.mark.parametrize(
    ("session", "text", "expected"), [(0, "And a.txt?", "0"), (0, "And b.txt?", "1"), (5, "And b.txt?", "5")]
)
def test_a_worker_that_is_back_knows_the_last_task_of_its_conversation(project, start, ask, session, text, expected):
    bo = start()
    task = ask("Do it.")
    bo.take(task)
    bo.answer(task, {"a.txt": "new\n"})
    project.reaches(task, "answered")
    bo.loop.close()
    assert start(session=session).take(ask(text)) == expected


def test_a_run_that_a_headless_harness_aborts_does_not_wait_for_a_human_to_type(project, start, ask):
    bo = start(worktree=False)
    bo.take(ask("Do it."))
    bo.loop.run_ended("aborted")
    bo.loop.record()
    assert project.open().profile("bo").why == "paused after a model error: its harness stopped the run"
