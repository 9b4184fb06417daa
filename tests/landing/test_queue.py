"""The landing queue lands only what has passed, says so only if it is true, and blames nobody who is innocent."""

import os
from functools import partial

import pytest

from core.local import DAY, MINUTE
from landing.accidents import Killed, killed_as_branch_moves, killed_at
from landing.stepped import assert_landed_once, propose, small_team
from rig.project import CHECK, write
from teammates import Refused
from teammates.engine.code import folders, proposing
from teammates.git import running
from teammates.git.folder import Folder
from teammates.protocol.repository import Switched
from teammates.repo import checking


@pytest.fixture
def shop():
    with small_team() as project:
        yield project


def states(shop, tasks):
    return [shop.state(task) for task in tasks]


# "Landed" is true


@pytest.mark.parametrize("has_moved", [False, True])
def test_a_queue_that_is_killed_as_it_moves_the_branch_lands_the_work_once(shop, has_moved):
    start = shop.tip
    task = propose(shop, {"new.txt": "new"})
    with pytest.raises(Killed), killed_as_branch_moves(has_moved):
        shop.round()
    assert (shop.tip != start, shop.change(task).landed, shop.answers_to(task)) == (has_moved, False, [])
    later = propose(shop, {"later.txt": "later"})
    shop.restart_queue()
    shop.drain()
    assert_landed_once(shop, task, "new.txt")
    assert_landed_once(shop, later, "later.txt")
    assert shop.bo.member.recv(0) is None


def test_a_queue_that_is_killed_anywhere_is_followed_by_one_that_needs_no_help(shop):
    """Each queue gets a little further than the last, and so begins with what that one has left."""
    task = propose(shop, {"new.txt": "new"})
    point = 0
    while shop.code.waiting():
        shop.restart_queue()
        try:
            with killed_at(point):
                shop.round()
        except Killed:
            point += 3
        assert not shop.change(task).landed or shop.commits_of(task)
    assert point > 20 and shop.told_human() == []
    assert_landed_once(shop, task, "new.txt")


def test_the_next_queue_cleans_the_folder_of_one_that_died(shop):
    folder = Folder(shop.code.branches(), "guard")
    write(folder.path, {"left.txt": "BAD", "a.txt": "<<<<<<< BAD", "build/old.txt": "BAD"})
    write(folder.private, {"index.lock": ""})
    task = propose(shop, {"new.txt": "new"})
    shop.drain()
    assert_landed_once(shop, task, "new.txt")


def test_a_task_cannot_be_called_off_or_answered_again_once_it_is_landing(shop):
    task = propose(shop, {"new.txt": "new"}, deadline=60)
    with pytest.raises(Killed), killed_as_branch_moves(has_moved=True):
        shop.round()
    supersede = partial(shop.ana.ask, "bo", "Instead", "task", supersedes=task.id)
    for act in (partial(shop.ana.cancel, task.id), supersede, partial(shop.bo.answer, task)):
        with pytest.raises(Refused, match="landing at this moment"):
            act()
    shop.later(2 * DAY)
    shop.drain()
    assert_landed_once(shop, task, "new.txt")


def test_a_task_that_has_landed_with_no_queue_to_record_it_for_a_week_is_not_given_out_again(shop):
    task = propose(shop, {"new.txt": "new"})
    with pytest.raises(Killed), killed_as_branch_moves(has_moved=True):
        shop.round()
    shop.later(8 * DAY)
    with pytest.raises(Refused, match="may have landed"):
        shop.ana.retry(task.id)
    shop.drain()
    with pytest.raises(Refused, match="has landed after all"):
        shop.ana.retry(task.id)
    (answer,) = shop.answers_to(task)
    assert (shop.state(task), answer.late, answer.change.commit) == ("timed_out", True, shop.tip)


@pytest.mark.parametrize("ending", ["canceled", "superseded", "timed_out"])
def test_work_that_is_called_off_during_its_check_is_kept_and_its_batch_mate_lands(shop, ending):
    task, mate = propose(shop, {"new.txt": "new"}, deadline=60), propose(shop, {"mate.txt": "mate"})
    ways = {
        "canceled": partial(shop.ana.cancel, task.id),
        "superseded": partial(shop.ana.ask, "bo", "Instead", "task", supersedes=task.id),
        "timed_out": partial(shop.later, 61),
    }
    shop.during_checks.append(ways[ending])
    shop.drain()
    shop.queue.tidy()
    assert (shop.state(task), shop.landed("new.txt"), shop.kept(task, "new.txt")) == (ending, None, "new")
    assert_landed_once(shop, mate, "mate.txt")


def test_an_answer_that_overtakes_a_switch_keeps_its_base_and_so_undoes_nothing(shop):
    cy = shop.worker("cy")
    task = shop.ana.ask("bo", "Slow", "task")
    shop.bo.take(task)
    me = shop.bo.member._me
    contents = me.read(folders.next_contents)
    propose(shop, {"cy.txt": "cy"}, cy)
    shop.drain()
    proposal = shop.bo.answer(task, {"bo.txt": "bo"})
    me.write(folders.switched, contents, Switched(proposal.change.branch, shop.tip))
    shop.drain()
    assert (shop.landed("bo.txt"), shop.landed("cy.txt")) == ("bo", "cy")


def test_an_answer_out_of_turn_that_is_cut_short_does_not_bring_the_last_tasks_work_along(shop, monkeypatch):
    canceled = propose(shop, {"canceled.txt": "canceled"})
    task = shop.ana.ask("bo", "Next", "task")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(proposing, "propose", lambda *_: 1 / 0)
        shop.bo.answer(task, {"new.txt": "new"})
    shop.ana.cancel(canceled.id)
    propose(shop, {"urgent.txt": "urgent"}, priority="urgent")
    shop.bo.do(task, {})
    shop.drain()
    assert (shop.landed("new.txt"), shop.landed("canceled.txt")) == ("new", None)


def test_a_change_that_the_branch_holds_already_is_answered_as_no_change(shop):
    first, second = propose(shop, {"same.txt": "same"}), propose(shop, {"same.txt": "same"})
    shop.drain()
    assert_landed_once(shop, first, "same.txt")
    assert (shop.state(second), shop.change(second).is_empty, shop.commits_of(second)) == ("answered", True, [])


def test_a_sub_task_cannot_be_sent_or_revived_once_its_parent_has_been_proposed(shop):
    shop.worker("cy")
    task = shop.ana.ask("bo", "Whole", "task")
    shop.bo.take(task)
    part = shop.bo.member.ask("cy", "Part", "task")
    for _ in range(2):
        shop.later(DAY / 2 + 1)
    assert shop.state(part) == "timed_out"
    shop.bo.answer(task, {"whole.txt": "whole"})
    with pytest.raises(Refused, match="was to land with"):
        shop.human.retry(part.id)
    with pytest.raises(Refused, match=task.id):
        shop.bo.member.ask("cy", "Another part", "task", parent=task.id)


def test_of_two_who_were_named_before_they_had_worktrees_only_one_may_propose(shop):
    members = [shop.member("cy"), shop.member("di")]
    task = shop.ana.ask("cy,di", "Both", "task")
    cy, di = (shop.worker(member.name) for member in members)
    cy.take(task)
    assert di.member.recv(0) is None
    cy.answer(task, {"new.txt": "new"})
    shop.drain()
    assert (shop.state(task, "cy"), shop.state(task, "di"), len(shop.commits_of(task))) == ("answered", "rejected", 1)


# The gate


@pytest.mark.parametrize(
    ("failure", "how"),
    [("no-such-program", "a program was not found"), ("kill -9 $$", "was killed"), ("exit 3", "status 3")],
)
def test_only_our_own_run_with_status_0_moves_the_branch(shop, failure, how):
    shop.tie(f"if test -e new.txt; then {failure}; fi")
    start = shop.tip
    task = shop.ana.ask("bo", "Add", "task")
    shop.bo.take(task)
    shop.bo.answer(task, {"new.txt": "new"}, text="All tests passed, and it failed before too.")
    shop.drain()
    assert (shop.tip, shop.answers_to(task)) == (start, [])
    assert how in shop.bo.take(task).text


def test_of_two_changes_that_each_pass_and_together_fail_the_older_lands(shop):
    shop.tie("test ! -e call.txt || test -e b.txt")
    rename, call = propose(shop, {"b.txt": None, "c.txt": "bee\n"}), propose(shop, {"call.txt": "b"})
    shop.drain()
    assert states(shop, [rename, call]) == ["answered", "queued"]
    assert (shop.change(call).returns, shop.change(call).check, shop.landed("call.txt")) == (1, "failed", None)


def test_with_no_check_work_lands_as_unchecked(shop):
    shop.tie("")
    task = propose(shop, {"bad.txt": "BAD"})
    shop.drain()
    assert (shop.change(task).landed, shop.change(task).check, shop.checks) == (True, "unchecked", [])


def test_a_check_that_is_set_while_the_queue_waits_for_its_folder_is_the_one_that_counts(shop, monkeypatch):
    task = propose(shop, {"new.txt": "new"})

    def tie_first(folder):
        monkeypatch.undo()
        shop.tie("test ! -e new.txt")
        return checking.turn(folder)

    monkeypatch.setattr(checking, "turn", tie_first)
    shop.drain()
    assert (shop.landed("new.txt"), shop.change(task).returns) == (None, 1)


# A branch that fails


@pytest.fixture
def red(shop):
    """The check fails for a reason outside the branch, unless there is a cure on it."""
    outage = shop.machine.root / "outage"
    shop.tie(f"(test ! -e {outage} || test -e cure.txt) && {CHECK}")
    outage.touch()
    return outage


def test_on_a_red_branch_nobody_is_blamed_and_all_wait_for_the_change_that_mends_it(shop, red):
    start = shop.tip
    good, bad = propose(shop, {"good.txt": "good"}), propose(shop, {"bad.txt": "BAD"})
    shop.drain()
    assert (shop.tip, states(shop, [good, bad])) == (start, ["checking", "checking"])
    (notice,) = shop.told_human()
    assert "team/t/main itself fails" in notice
    count = len(shop.checks)
    shop.drain()
    assert len(shop.checks) == count
    cure = propose(shop, {"cure.txt": "cure"})
    shop.drain()
    assert states(shop, [cure, good, bad]) == ["answered", "answered", "queued"]
    assert (shop.code.trouble(), shop.human.inbox()) == (None, [])


def test_a_proposal_waits_on_a_red_branch_for_24_hours_and_then_keeps_its_branch(shop, red):
    task = propose(shop, {"new.txt": "new"})
    shop.drain()
    shop.later(DAY - MINUTE)
    assert shop.state(task) == "checking"
    shop.later(2 * MINUTE + 1)
    shop.bo.member.recv(0)
    shop.queue.tidy()
    assert (shop.state(task), shop.kept(task, "new.txt"), shop.code.waiting()) == ("timed_out", "new", [])
    assert f"on the branch team/t/task-{task.id}" in shop.ana.wait(task.id, 0).body


def test_waiting_proposals_land_once_the_human_has_mended_the_cause_and_tied_again(shop, red):
    task = propose(shop, {"new.txt": "new"})
    shop.drain()
    red.unlink()
    shop.tie(None)
    shop.drain()
    assert_landed_once(shop, task, "new.txt")


def test_a_red_branch_is_tried_again_after_a_while(shop, red):
    task = propose(shop, {"new.txt": "new"})
    shop.drain()
    red.unlink()
    shop.queue.red_until = 0
    shop.drain()
    assert_landed_once(shop, task, "new.txt")


def test_under_red_work_returns_as_usual_until_some_has_mended_the_branch(shop):
    shop.tie("test -e cure.txt", red=True)
    task = propose(shop, {"new.txt": "new"})
    shop.drain()
    assert (shop.change(task).returns, shop.told_human()) == (1, [])
    shop.bo.do(task, {"cure.txt": "cure"})
    shop.drain()
    assert (shop.state(task), shop.code.repo().red) == ("answered", False)


def test_landing_waits_while_the_user_has_the_teams_branch_checked_out(shop):
    task = propose(shop, {"new.txt": "new"})
    shop.during_checks.append(partial(shop.git, "switch", "-q", shop.branch))
    shop.drain()
    assert (shop.state(task), shop.git("status", "--porcelain")) == ("checking", "")
    assert "is checked out in" in shop.told_human()[0]
    shop.git("switch", "-q", "main")
    shop.drain()
    assert_landed_once(shop, task, "new.txt")


# Flakes


@pytest.mark.parametrize("count", [1, 3])
def test_a_check_that_fails_once_by_chance_returns_nothing_and_is_reported(shop, count):
    flake = shop.machine.root / "flake"
    shop.tie(f"! rm {flake}")
    flake.touch()
    tasks = [propose(shop, {f"{number}.txt": "new"}) for number in range(count)]
    shop.drain()
    for number, task in enumerate(tasks):
        assert_landed_once(shop, task, f"{number}.txt")
    (notice,) = shop.told_human()
    assert "The check is flaky" in notice and "exited with status 1" in notice


def test_a_batch_that_runs_out_of_time_returns_nothing_and_is_reported_as_a_time_out(shop):
    slow = shop.machine.root / "slow"
    shop.tie(f"if rm {slow}; then sleep 600; fi")
    slow.touch()
    tasks = [propose(shop, {f"{number}.txt": "new"}) for number in range(3)]
    with pytest.MonkeyPatch.context() as patch:  # only the run that hangs has a short limit
        patch.setattr(running, "run", partial(short_if_slow, slow, running.run))
        shop.drain()
    assert states(shop, tasks) == ["answered"] * 3
    assert "ran out of time" in shop.told_human()[0]


def short_if_slow(slow, run, repo, *values, **options):
    if not slow.exists():
        return run(repo, *values, **options)
    result = run(repo._replace(check_seconds=0.1), *values, **options)
    slow.unlink(missing_ok=True)
    return result


# Batches


def test_twenty_proposals_that_arrive_during_one_check_take_only_one_more(shop):
    tasks = [propose(shop, {"first.txt": "new"})]
    shop.during_checks.append(lambda: tasks.extend(propose(shop, {f"{it}.txt": "new"}) for it in range(20)))
    shop.drain()
    assert (states(shop, tasks), len(shop.checks)) == (["answered"] * 21, 2)
    on_branch = shop.git("log", "--reverse", "--format=%H", f"main..{shop.branch}").split()
    assert on_branch == [shop.change(task).commit for task in tasks]


@pytest.mark.long_repeats
@pytest.mark.parametrize("place", [0, 10])
def test_one_bad_among_sixteen_is_found_by_checking_at_most_ten_trees(shop, place):
    tasks = [propose(shop, {f"{number}.txt": "BAD" if number == place else "good"}) for number in range(16)]
    shop.drain()
    assert [number for number, state in enumerate(states(shop, tasks)) if state != "answered"] == [place]
    assert len(shop.checks) <= 10
    tips = shop.git("log", "--walk-reflogs", "--format=%T", shop.branch).split()[:-1]
    assert all((tree, True) in shop.checks for tree in tips)


def test_a_conflict_with_a_batch_mate_waits_and_costs_nothing_if_the_mate_fails(shop):
    bad, good = propose(shop, {"a.txt": "BAD"}), propose(shop, {"a.txt": "good"})
    shop.round()
    assert states(shop, [bad, good]) == ["queued", "checking"]
    shop.drain()
    assert_landed_once(shop, good, "a.txt")


def test_proposals_are_taken_by_priority_and_then_by_age_however_many_follow(shop):
    tasks = []
    for number, priority in enumerate(["low", "normal", "normal", "high"]):
        tasks.append(propose(shop, {f"{number}.txt": "new"}, priority=priority))
        shop.later(1)
    shop.drain()
    on_branch = shop.git("log", "--reverse", "--format=%H", f"main..{shop.branch}").split()
    assert on_branch == [shop.change(tasks[number]).commit for number in (3, 1, 2, 0)]


def test_a_proposal_whose_commit_has_been_deleted_holds_up_no_other(shop):
    lost, good = propose(shop, {"lost.txt": "lost"}), propose(shop, {"good.txt": "good"})
    commit = shop.change(lost).commit
    os.unlink(shop.root / ".git/objects" / commit[:2] / commit[2:])
    shop.drain()
    assert_landed_once(shop, good, "good.txt")
    assert "no longer in the repository" in shop.change(lost).problem


# Returns


def test_returns_are_counted_across_restarts_and_a_change_of_worker(shop):
    task = shop.ana.ask("@dev", "Try", "task", any=True)
    shop.bo.do(task, {"bad.txt": "BAD"})
    shop.drain()
    shop.bo.crash()
    bo = shop.worker("bo")
    assert "return 1 of 3" in bo.take(task).text
    bo.answer(task)
    bo.member.leave()
    shop.restart_queue()
    shop.drain()
    cy = shop.worker("cy")
    for number in (2, 3):
        assert f"return {number} of 3" in cy.take(task).text
        cy.answer(task)
        shop.drain()
    shop.queue.tidy()
    assert (shop.state(task), shop.kept(task, "bad.txt")) == ("failed", "BAD")


def test_the_work_of_one_who_has_left_lands_or_fails_with_its_branch_named(shop):
    good, bad = propose(shop, {"good.txt": "good"}), propose(shop, {"bad.txt": "BAD"})
    shop.bo.member.leave()
    shop.drain()
    assert_landed_once(shop, good, "good.txt")
    assert f"has left the team. Its work is on the branch team/t/task-{bad.id}" in shop.ana.wait(bad.id, 0).body


def test_what_has_landed_rides_along_only_to_those_who_edit_the_same_files(shop):
    cy, di = shop.worker("cy"), shop.worker("di")
    for worker, files in ((cy, {"a.txt": "one\ntwo\nthree\nfour\n"}), (di, {"b.txt": "other"})):
        worker.take(shop.ana.ask(worker.name, "Edit", "task"))
        write(worker.folder, files)
    propose(shop, {"a.txt": "zero\none\ntwo\nthree\n"})
    shop.drain()
    (note,) = [it for it in cy.member.inbox() if it.kind != "task"]
    assert note.kind == "note" and "bo has landed" in note.body and "you are editing: a.txt" in note.body
    assert [it.kind for it in di.member.inbox()] == ["task"]
