"""Whatever the user undoes, landed work stays on a branch, and what they have dropped goes or is named."""

import pytest

from landing.stepped import pair, propose, small_team

MAIN = "team/t/main"


@pytest.fixture
def shop():
    """Two tasks have landed, and the second changes the first's line."""
    with small_team() as project:
        project.start = project.git("rev-parse", "HEAD")
        project.tasks = [land(project, {"x.txt": "first"}), land(project, {"x.txt": "second", "y.txt": "y"})]
        yield project


def land(project, files):
    task = propose(project, files)
    project.drain()
    return task


def take(project, how):
    project.git("merge", how, project.branch)
    if how == "--squash":
        project.git("commit", "-m", "The night's work")
    project.tie()


def said(project, **given):
    return " ".join(project.tie(**given).hints)


@pytest.mark.long_repeats
@pytest.mark.parametrize(("how", "more"), [("--ff", False), ("--no-ff", True), ("--squash", False), ("--squash", True)])
def test_work_whose_merge_is_undone_is_on_the_teams_branch_again(shop, how, more):
    take(shop, how)
    shop.commit({"secret.txt": "secret"})
    shop.tie()
    later = [land(shop, {"y.txt": "later"})] if more else []
    shop.git("reset", "--hard", shop.start)
    assert f"no longer have the landed work of {shop.tasks[0].id}, {shop.tasks[1].id}" in said(shop)
    assert said(shop) == ""
    assert [len(shop.commits_of(task)) for task in shop.tasks + later] == [1] * (2 + more)
    assert (shop.landed("x.txt"), shop.landed("secret.txt")) == ("second", None)


def test_a_merge_that_is_undone_at_once_leaves_the_teams_branch_where_it_was(shop):
    tip = shop.tip
    take(shop, "--ff")
    shop.git("reset", "--hard", "ORIG_HEAD")
    assert [shop.tie().tip, shop.tie().tip] == [tip, tip]


def test_a_squash_that_is_reworded_is_followed_and_can_still_be_undone(shop):
    take(shop, "--squash")
    shop.git("commit", "--amend", "-m", "Said better")
    assert (shop.tie().tip, [it for it in shop.branches() if "kept" in it]) == (shop.git("rev-parse", "HEAD"), [])
    shop.git("reset", "--hard", shop.start)
    shop.tie()
    assert shop.landed("x.txt") == "second"


def test_undone_work_that_cannot_be_made_again_is_kept_and_named(shop):
    tip = shop.tip
    take(shop, "--ff")
    shop.git("reset", "--hard", shop.start)
    shop.commit({"x.txt": "mine"})
    assert f"kept on team/t/kept-{tip[:12]}" in said(shop)
    assert (shop.landed("x.txt"), shop.landed("y.txt", f"team/t/kept-{tip[:12]}")) == ("mine", "y")


@pytest.mark.parametrize("how", ["--no-ff", "--squash"])
def test_work_that_only_another_branch_of_the_users_holds_is_named(shop, how):
    shop.git("switch", "-c", "trial")
    take(shop, how)
    shop.git("switch", "main")
    assert "stays on trial" in said(shop)


def test_a_dropped_commit_that_cannot_be_taken_out_is_not_forgotten(shop):
    shop.commit({"creds.txt": "secret"})
    shop.tie()
    land(shop, {"creds.txt": "another"})
    shop.git("reset", "--hard", shop.start)
    assert ["git rebase --onto" in said(shop) for _ in range(2)] == [True, True]


# With a remote


@pytest.fixture
def two():
    with pair() as both:
        both.a.ana = both.a.member("ana")
        yield both


def test_a_dropped_commit_leaves_every_machines_copy_of_the_branch(two):
    a, b = two.a, two.b
    two.tie()
    a.bo = a.worker("bo")
    land(a, {"x.txt": "x"})
    tip = a.tip
    a.commit({"secret.txt": "secret"})
    a.tie(), b.tie()
    assert b.landed("secret.txt") == "secret"
    a.git("reset", "--hard", "HEAD~1")
    a.tie(), b.tie()
    assert [a.tip, b.tip, two.git("rev-parse", MAIN)] == [tip] * 3
    assert [it for it in a.branches() + b.branches() if "kept" in it] == []


@pytest.mark.parametrize("is_made_again", [False, True])
def test_a_second_machine_is_told_that_its_dropped_commit_stays(two, is_made_again):
    a, b = two.a, two.b
    two.tie()
    b.commit({"secret.txt": "secret"})
    b.tie()
    if is_made_again:
        a.commit({"a2.txt": "a"})
        a.tie()
        a.git("commit", "--amend", "-m", "Said better")
        a.tie()
    b.git("reset", "--hard", "HEAD~1")
    hints = said(b)
    assert f"stays on {MAIN}: {two.git('log', '--format=%H', MAIN, '--', 'secret.txt')[:12]}" in hints
    assert said(b) == ""


@pytest.mark.parametrize("branch", ["develop", MAIN])
def test_a_commit_on_the_local_branch_that_was_not_pushed_is_left_there(two, branch):
    a = two.a
    a.git("branch", "develop")
    a.branch = branch
    a.tie(remote="origin", branch=branch)
    a.bo = a.worker("bo")
    a.git("switch", branch)
    mine = a.commit({"mine.txt": "mine"})
    a.git("switch", "main")
    land(a, {"x.txt": "x"})
    assert f"Your {branch} has commits that origin's lacks" in said(a)
    assert (a.tip, two.git("show", f"{branch}:x.txt")) == (mine, "x")
