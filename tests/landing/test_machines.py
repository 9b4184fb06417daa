"""Several machines land through one remote, and tasks take their work with them."""

import pytest

from core.local import DAY, MINUTE
from landing.accidents import Killed, before_git, killed_as_branch_moves
from landing.stepped import pair
from rig.project import CHECK, write
from teammates import Refused, TeamError
from teammates.engine.machines import streams
from teammates.git.command import Git
from teammates.protocol.changes import Change
from teammates.protocol.checks import check_record
from teammates.protocol.messages import Place
from teammates.protocol.records import Changed
from teammates.protocol.team_records import Tied
from teammates.store import git as checkouts

MAIN = "team/t/main"


@pytest.fixture
def untied():
    with pair() as both:
        yield both


@pytest.fixture
def two(untied):
    """ana asks on `a`, where bo has a worktree. cy has one on `b`."""
    untied.tie()
    untied.ana, untied.bo, untied.cy = untied.a.member("ana"), untied.a.worker("bo"), untied.b.worker("cy")
    untied.wire.flush()
    return untied


def hand(two, worker, to=None, **options):
    task = two.ana.ask(to or worker.name, "Do it", "task", any=bool(to), **options)
    two.wire.flush()
    worker.take(task)
    return task


def propose(two, worker, files, **options):
    task = hand(two, worker, **options)
    worker.answer(task, files)
    two.wire.flush()
    return task


def drain(two):
    for project in (two.a, two.b):
        two.wire.flush()
        project.drain()
    two.wire.flush()


def on_remote(two, path, revision=MAIN):
    return two.git("show", f"{revision}:{path}", status=None) or None


def assert_landed_once(two, task, path):
    (commit,) = two.git("log", "--format=%H", f"--grep=^Team-Task: {task.id}$", MAIN).split()
    (answer,) = two.a.answers_to(task)
    assert (answer.change.landed, answer.change.commit, answer.change.check) == (True, commit, "passed")
    assert path in answer.change.files and on_remote(two, path, commit)


def test_both_machines_land_and_the_askers_shows_each_change(two):
    there = propose(two, two.cy, {"cy.txt": "cy"})
    assert (two.a.state(there), two.ana.show(there.id).change.files) == ("checking", ("cy.txt",))
    here = two.ana.ask("bo", "Next", "task", after=[there.id])
    drain(two)
    two.bo.do(here, {"bo.txt": "bo"})
    assert two.bo.read("cy.txt") == "cy"
    drain(two)
    assert_landed_once(two, there, "cy.txt")
    assert_landed_once(two, here, "bo.txt")


def test_whoever_loses_a_race_merges_and_checks_again(two):
    here, there = propose(two, two.bo, {"bo.txt": "bo"}), propose(two, two.cy, {"cy.txt": "cy"})
    with before_git("push", two.b.drain):
        drain(two)
    assert_landed_once(two, here, "bo.txt")
    assert_landed_once(two, there, "cy.txt")
    assert two.a.checks[-1] == (two.git("rev-parse", f"{MAIN}^{{tree}}"), True)
    assert two.a.told_human() == []


def test_work_that_another_machine_lands_on_top_before_it_is_recorded_has_landed_once(two):
    here, there = propose(two, two.bo, {"a.txt": "bo\none\ntwo\nthree\n"}), hand(two, two.cy)
    with pytest.raises(Killed), killed_as_branch_moves(has_moved=True):
        two.a.round()
    two.cy.answer(there, {"a.txt": "one\ntwo\nthree\ncy\n"})
    two.b.drain()
    drain(two)
    assert_landed_once(two, here, "a.txt")
    assert_landed_once(two, there, "a.txt")


def test_a_rejected_push_is_not_a_landing_and_the_human_is_told_once(two):
    start = two.a.tip
    task, other = propose(two, two.bo, {"bo.txt": "bo"}), propose(two, two.bo, {"other.txt": "other"})
    two.reject_pushes()
    two.a.round(), two.a.round()
    assert (two.a.tip, two.a.state(task), two.a.change(task).landed) == (start, "checking", False)
    (notice,) = two.a.told_human()
    assert "The branch is protected" in notice
    two.ana.cancel(other.id)
    two.reject_pushes(False)
    drain(two)
    assert_landed_once(two, task, "bo.txt")
    assert (on_remote(two, "other.txt"), two.a.code.trouble()) == (None, None)


def test_a_proposal_whose_push_is_rejected_again_and_again_ends_after_24_hours(two):
    task = propose(two, two.bo, {"bo.txt": "bo"})
    two.reject_pushes()
    two.wire.later(DAY - MINUTE)
    for _ in range(8):  # the queue tries more often than the timer looks
        two.a.round()
        two.wire.later(30)
    assert (two.a.state(task), two.a.kept(task, "bo.txt")) == ("timed_out", "bo")


def test_while_the_remote_cannot_be_reached_nothing_lands_and_nothing_is_lost(two):
    task = hand(two, two.bo)
    with two.without_remote():
        two.bo.answer(task, {"bo.txt": "bo"})
        two.a.drain()
        assert two.a.state(task) == "checking" and "Nothing can land" in two.a.told_human()[0]
    drain(two)
    assert_landed_once(two, task, "bo.txt")


def test_while_the_remote_cannot_be_reached_a_worker_that_has_crashed_goes_on_with_its_task(two):
    task = hand(two, two.bo)
    write(two.bo.folder, {"half.txt": "begun"})
    with two.without_remote():
        two.bo.crash()
        bo = two.a.worker("bo")
        bo.take(task)
        assert bo.read("half.txt") == "begun"


def test_while_the_remote_cannot_be_reached_a_worker_starts_although_its_next_task_must_wait(two):
    task = two.ana.ask("bo", "Do it", "task")
    with two.without_remote():
        bo = two.a.worker("bo")
    bo.take(task)


def test_a_machine_whose_check_differs_can_neither_tie_nor_land(two):
    with pytest.raises(Refused, match="differs from the team's"):
        two.b.tie("true")
    task = propose(two, two.cy, {"cy.txt": "cy"})
    stricter = f"{CHECK} && true"
    two.b.during_checks.append(lambda: (two.a.tie(stricter), two.wire.flush()))
    drain(two)
    assert (on_remote(two, "cy.txt"), two.b.code.repo().check) == (None, CHECK)
    assert "differs from the team's" in two.b.told_human()[0]
    two.b.tie(stricter)
    drain(two)
    assert_landed_once(two, task, "cy.txt")


def test_without_a_remote_only_the_machine_that_tied_has_worktrees_and_nothing_is_pushed(untied):
    a, b = untied.a, untied.b
    a.tie()
    bo, di = a.worker("bo"), b.member("di")
    untied.wire.flush()
    for act in (b.tie, lambda: b.tie(remote="origin"), lambda: b.worker("cy")):
        with pytest.raises(Refused, match=r"--remote|not tied"):
            act()
    task = di.ask("bo", "Do it", "task")
    untied.wire.flush()
    bo.do(task, {"bo.txt": "bo"})
    drain(untied)
    assert di.wait(task.id, 0).change.commit == a.tip
    assert untied.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_a_sub_task_on_another_machine_begins_at_its_parents_folder_and_lands_with_it(two):
    task = hand(two, two.bo)
    write(two.bo.folder, {"half.txt": "half"})
    part = two.bo.member.ask("cy", "Part", "task")
    two.wire.flush()
    two.cy.do(part, {"part.txt": "part"})
    assert two.cy.read("half.txt") == "half"
    two.wire.flush()
    two.bo.take()
    two.bo.answer(task)
    drain(two)
    assert_landed_once(two, task, "part.txt")
    assert two.a.change(part).landed


def test_a_part_of_a_part_that_never_left_its_machine_is_shown_as_landed_there(two):
    di = two.b.worker("di")
    task = hand(two, two.bo)
    part = two.bo.member.ask("cy", "Part", "task")
    two.wire.flush()
    two.cy.take(part)
    smallest = two.cy.member.ask("di", "Part of it", "task")
    di.do(smallest, {"di.txt": "di"})
    for worker, request in ((two.cy, part), (two.bo, task)):
        worker.take()
        worker.answer(request)
        drain(two)
    assert_landed_once(two, task, "di.txt")
    assert two.b.change(smallest).landed


@pytest.mark.parametrize("has_moved", [False, True])
def test_a_worker_whose_name_moves_as_its_work_lands_leaves_the_truth_behind(two, has_moved):
    task = propose(two, two.bo, {"bo.txt": "bo"})
    with pytest.raises(Killed), killed_as_branch_moves(has_moved):
        two.a.round()
    two.b.member("bo", join=False).join(takeover=True, worktree=True)
    drain(two)
    assert two.a.change(task).landed == (on_remote(two, "bo.txt") == "bo") == has_moved
    bo = two.b.worker("bo")
    bo.do(task, {"bo.txt": "bo"})
    drain(two)
    assert (two.a.state(task), len(two.b.commits_of(task))) == ("answered", 1)


def test_work_that_stayed_behind_is_kept_when_its_task_lands_elsewhere(two):
    two.cy.member.label(remove=["dev"])
    two.wire.flush()
    two.bo.member.recv(0)
    two.wire.flush()
    task = propose(two, two.bo, {"bad.txt": "BAD", "id_rsa": "never pushed"}, to="@dev")
    two.cy.member.label(add=["dev"])
    two.cy.member.recv(0)
    drain(two)
    two.bo.answer(task, kind="reject")
    two.bo.member.recv(0)
    two.wire.flush()
    two.cy.do(task, {"cy.txt": "cy"})
    drain(two)
    two.a.queue.tidy()
    assert (two.a.state(task), two.a.kept(task, "id_rsa")) == ("answered", "never pushed")


def test_a_reviewer_on_another_machine_gets_the_proposed_commit(two):
    two.tie(review="cy")
    task = propose(two, two.bo, {"bo.txt": "first"})
    for verdict in ("changes", "approve"):
        drain(two)
        review = two.cy.take().message
        assert two.b.git("rev-parse", "HEAD", cwd=two.cy.folder) == two.a.change(task).commit
        two.cy.answer(review, kind=verdict)
        drain(two)
        if verdict == "changes":
            two.bo.do(task, {"bo.txt": "second"})
    assert (on_remote(two, "bo.txt"), two.a.change(task).review) == ("second", "approved by cy")


def test_a_review_for_the_human_goes_to_who_asked_or_else_to_who_set_it(two):
    two.tie(review="human")
    task = propose(two, two.cy, {"cy.txt": "cy"})
    drain(two)
    (review,) = two.a.human.pending()
    assert two.b.human.pending() == []
    two.a.human.reply("Fine", review.id, "approve")
    drain(two)
    assert_landed_once(two, task, "cy.txt")
    theirs = two.b.human.ask("bo", "Do it", "task")
    two.wire.flush()
    two.bo.do(theirs, {"bo.txt": "bo"})
    drain(two)
    assert (two.a.human.pending(), [it.parent for it in two.b.human.pending()]) == ([], [theirs.id])


def test_what_only_the_human_may_allow_is_asked_on_the_workers_machine(two):
    two.tie(review="human")
    propose(two, two.cy, {"id_rsa": "key"})
    drain(two)
    assert (len(two.a.human.pending()), len(two.b.human.pending())) == (0, 1)


def test_a_review_that_a_far_person_never_answers_comes_to_the_one_here(two):
    two.tie(review="human")
    task = propose(two, two.cy, {"cy.txt": "cy"})
    drain(two)
    two.wire.later(DAY + MINUTE)
    drain(two)
    assert (two.b.state(task), len(two.b.human.pending())) == ("in_review", 1)


def test_a_reviewer_that_another_machine_sets_or_takes_away_holds_at_once(two):
    task = propose(two, two.cy, {"cy.txt": "cy"})
    two.b.during_checks.append(lambda: (two.a.tie(review="@review"), two.wire.flush()))
    drain(two)
    assert two.a.state(task) == "in_review"
    two.a.tie(review="")
    drain(two)
    assert_landed_once(two, task, "cy.txt")


def test_a_task_that_moves_to_another_machine_brings_its_work_and_its_returns(two):
    two.bo.member.label(remove=["dev"])
    two.cy.member.recv(0)
    task = propose(two, two.cy, {"bad.txt": "BAD"}, to="@dev")
    drain(two)
    two.bo.member.label(add=["dev"])
    two.cy.take(task)
    two.cy.answer(task, {"half.txt": "half"}, kind="reject")
    two.wire.flush()
    assert "return 1 of 3" in two.bo.take(task).text
    assert (two.bo.read("half.txt"), two.bo.read("bad.txt")) == ("half", "BAD")
    two.bo.answer(task, {"bad.txt": None})
    drain(two)
    assert_landed_once(two, task, "half.txt")
    assert two.a.change(task).returns == 1


def test_a_proposal_that_comes_back_to_one_who_has_left_goes_on_elsewhere_with_its_work(two):
    two.bo.member.label(remove=["dev"])
    two.cy.member.recv(0)
    task = propose(two, two.cy, {"bad.txt": "BAD", "good.txt": "good"}, to="@dev")
    two.bo.member.label(add=["dev"])
    two.cy.member.leave()
    drain(two)
    two.bo.take(task)
    assert two.bo.read("good.txt") == "good"


def test_a_cancel_that_arrives_before_the_landing_stops_it(two):
    task = propose(two, two.cy, {"cy.txt": "cy"})
    two.b.during_checks.append(lambda: (two.ana.cancel(task.id), two.wire.flush()))
    drain(two)
    assert (on_remote(two, "cy.txt"), two.b.kept(task, "cy.txt")) == (None, "cy")


def test_a_cancel_that_crosses_a_landing_is_followed_by_a_late_answer_that_tells_the_truth(two):
    task = propose(two, two.cy, {"cy.txt": "cy"})
    with before_git("push", lambda: (two.ana.cancel(task.id), two.wire.flush())):
        drain(two)
    assert_landed_once(two, task, "cy.txt")
    assert (two.a.state(task), two.a.answers_to(task)[0].late) == ("canceled", True)


def test_a_task_that_was_given_out_twice_is_not_called_landed_for_the_other_workers_commit(two):
    two.bo.member.label(remove=["dev"])
    two.cy.member.recv(0)
    task = hand(two, two.cy, to="@dev")
    two.bo.member.label(add=["dev"])
    two.bo.member.recv(0)
    two.wire.part("a")
    for _ in range(3):
        two.wire.later(5 * MINUTE)
    two.bo.take(task)
    two.cy.answer(task, {"cy.txt": "cy"})
    two.b.drain()
    two.bo.answer(task, {"bo.txt": "bo"})
    two.a.drain()
    two.a.queue.tidy()
    assert (two.a.change(task).landed, on_remote(two, "bo.txt")) == (False, None)
    assert "Other work for this task has landed" in two.bo.take(task).text
    assert (two.bo.read("bo.txt"), two.bo.read("cy.txt")) == ("bo", "cy")


# What another machine says


def test_the_check_that_another_machine_names_is_never_run(two):
    ran = two.a.machine.root / "ran"
    task = propose(two, two.cy, {"cy.txt": "cy"})
    family = two.a.team.engine.read(streams.settings).family
    two.wire.post("a", "b", Tied(1 << 39, family, f"--upload-pack=touch {ran}", f"touch {ran}", None, True))
    two.b.drain()
    with pytest.raises(TeamError, match="cannot be the name of a branch"):
        two.b.tie(None)
    assert (ran.exists(), two.b.state(task)) == (False, "checking")


@pytest.mark.parametrize("field", ["base", "commit", "parts", "proposal", "returns"])
def test_a_change_that_is_malformed_is_refused(field):
    option = "--output=file"
    bad = {"parts": (("0" * 16, option),), "returns": -1}.get(field, option)
    change = Change("team/t/task-1", "0" * 40)
    check_record(Changed("0" * 16, "bo", change), 0)
    with pytest.raises(Refused):
        check_record(Changed("0" * 16, "bo", change._replace(**{field: bad})), 0)


def test_the_place_of_a_request_from_another_machine_never_becomes_an_option_of_git(two, monkeypatch):
    option = f"--output={two.a.machine.root}/written"
    monkeypatch.setattr(checkouts, "place_of", lambda folder: Place(folder, option, option))
    review = two.ana.ask("cy", "Look", "review")
    two.wire.flush()
    words = []
    real_run = Git.run
    monkeypatch.setattr(Git, "run", lambda git, *given, **more: words.extend(given) or real_run(git, *given, **more))
    two.cy.take(review)
    assert words and not [word for word in words if option in word]
