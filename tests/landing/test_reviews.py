"""A review is of one commit, and somebody always gives the verdict."""

import pytest

from core.local import DAY, MINUTE
from landing.stepped import assert_landed_once, propose, small_team
from teammates import Refused
from teammates.engine.code import changes
from teammates.ui.needs import all_needs

KEY = "-----BEGIN " + "PRIVATE KEY-----\n"


@pytest.fixture
def shop():
    with small_team() as project:
        yield project


@pytest.fixture
def cy(shop):
    """She reviews, in a worktree."""
    shop.tie(review="@review")
    return shop.worker("cy", ["review"])


def in_review(shop, files, **options):
    task = propose(shop, files, **options)
    shop.drain()
    assert shop.state(task) == "in_review"
    return task


def test_an_approval_is_for_its_commit_and_a_later_one_is_checked_and_reviewed_afresh(shop, cy):
    task = in_review(shop, {"new.txt": "first"})
    first = cy.take().message
    second_answer = shop.bo.answer(task, {"new.txt": "second"})
    assert cy.answer(first, kind="approve").late
    shop.drain()
    assert (shop.state(first), shop.state(task), shop.landed("new.txt")) == ("canceled", "in_review", None)
    assert "Stop working on it" in cy.take().text
    second = cy.take().message
    assert (shop.git("rev-parse", "HEAD", cwd=cy.folder), len(shop.checks)) == (second_answer.change.commit, 2)
    cy.answer(second, kind="approve")
    shop.drain()
    assert_landed_once(shop, task, "new.txt")
    assert (shop.landed("new.txt"), len(shop.checks)) == ("second", 2)


def test_a_commit_that_follows_an_approval_does_not_inherit_it(shop, cy):
    task = in_review(shop, {"new.txt": "first"})
    cy.answer(cy.take().message, kind="approve")
    shop.during_checks.append(lambda: shop.bo.answer(task, {"new.txt": "second"}))
    shop.tie(None)  # so that the approved commit is checked again
    shop.drain()
    assert (shop.state(task), shop.landed("new.txt")) == ("in_review", None)


def test_edits_after_the_answer_do_not_land_with_the_approved_commit(shop, cy):
    task = in_review(shop, {"new.txt": "new"})
    (shop.bo.folder / "more.txt").write_text("more")
    shop.bo.member.recv(0)
    cy.answer(cy.take().message, kind="approve")
    shop.drain()
    shop.queue.tidy()
    assert (shop.landed("new.txt"), shop.landed("more.txt"), shop.kept(task, "more.txt")) == ("new", None, "more")


def test_an_approved_change_is_checked_again_if_the_branch_has_moved(shop, cy):
    shop.tie("test ! -e one.txt || test ! -e two.txt")
    first, second = in_review(shop, {"one.txt": "1"}), in_review(shop, {"two.txt": "2"})
    for _ in (first, second):
        cy.answer(cy.take().message, kind="approve")
        shop.drain()
    assert (shop.state(first), shop.change(second).returns, shop.landed("two.txt")) == ("answered", 1, None)


@pytest.mark.parametrize("is_approved", [False, True])
def test_work_that_is_canceled_in_review_or_just_after_does_not_land(shop, cy, is_approved):
    task = in_review(shop, {"new.txt": "new"})
    review = cy.take().message
    if is_approved:
        cy.answer(review, kind="approve")
    shop.ana.cancel(task.id)
    shop.drain()
    assert shop.state(review) == ("answered" if is_approved else "canceled")
    assert (shop.landed("new.txt"), shop.kept(task, "new.txt")) == (None, "new")


def test_changes_is_a_return_and_the_fourth_fails_the_task(shop, cy):
    task = in_review(shop, {"new.txt": "new"})
    for number in (1, 2, 3):
        cy.answer(cy.take().message, kind="changes", text="Say it better.")
        text = shop.bo.take(task).text
        assert f"return {number} of 3" in text and "Say it better." in text
        shop.bo.answer(task)
        shop.drain()
    cy.answer(cy.take().message, kind="changes")
    assert (shop.state(task), shop.kept(task, "new.txt")) == ("failed", "new")


def test_what_the_user_types_in_sending_work_back_is_their_word_for_that_return_alone(shop):
    shop.tie(review="human")
    human = shop.member("human")

    def users_lines_after(reviewer):
        reviewer.reply("Rename it.\nAnd test it.", kind="changes")
        text = shop.bo.take(task).text
        shop.bo.answer(task)
        shop.drain()
        lines = [line for line in text.splitlines() if line.startswith(">")]
        assert "Rename it." in text and ("Your user typed" in text) == bool(lines)
        return lines

    task = in_review(shop, {"new.txt": "new"})
    assert users_lines_after(human.as_typed()) == ["> Rename it.", "> And test it."]
    assert users_lines_after(human) == []


def test_a_change_cannot_borrow_the_users_verdict_on_another(shop):
    """Its record may come from another machine."""
    shop.tie(review="human")
    human = shop.member("human").as_typed()
    other, task = in_review(shop, {"one.txt": "1"}), in_review(shop, {"two.txt": "2"})
    verdict = human.reply("Delete it all.", human.pending()[0].id, "changes")
    change = shop.change(task)._replace(verdict=verdict.id)
    found = [human.team.engine.read(changes.typed_verdict, it.id, change) for it in (other, task)]
    assert [it and it.id for it in found] == [verdict.id, None]


def test_work_that_fails_the_check_is_never_shown_to_a_reviewer(shop, cy):
    task = propose(shop, {"bad.txt": "BAD"})
    shop.drain()
    assert (shop.change(task).returns, cy.member.recv(0)) == (1, None)


@pytest.mark.parametrize("reviewer", ["@nobody", "@dev", "cy"])
def test_with_no_reviewer_for_ten_minutes_the_human_is_asked(shop, reviewer):
    """bo is the only `@dev`, and does not review his own work. cy is offline."""
    shop.member("cy")
    shop.tie(review=reviewer)
    task = in_review(shop, {"new.txt": "new"})
    shop.later(10 * MINUTE - 1)
    assert (shop.human.pending(), shop.bo.member.recv(0)) == ([], None)
    shop.later(2)
    (review,) = shop.human.pending()
    assert "no reviewer was there for 10 minutes" in review.body
    assert [(need.kind, need.id) for need in all_needs(shop.team)] == [("review", review.id)]
    shop.human.reply("Fine", review.id, "approve")
    shop.drain()
    assert_landed_once(shop, task, "new.txt")


def test_the_ten_minutes_count_from_when_the_reviewer_was_last_there(shop, cy):
    in_review(shop, {"new.txt": "new"})
    cy.take()
    shop.later(9 * MINUTE)
    cy.member.close()
    shop.later(9 * MINUTE)
    assert shop.human.pending() == []
    shop.later(2 * MINUTE)
    assert len(shop.human.pending()) == 1


@pytest.mark.parametrize("ending", ["reject", "silence"])
def test_the_human_has_the_last_word_and_without_it_nothing_lands(shop, cy, ending):
    task = in_review(shop, {"new.txt": "new"})
    cy.answer(cy.take().message, kind="reject")
    (review,) = shop.human.pending()
    if ending == "reject":
        shop.human.reply("No", review.id, "reject")
    else:
        shop.later(DAY + MINUTE)
    assert (shop.state(task), shop.landed("new.txt"), shop.kept(task, "new.txt")) == ("failed", None, "new")


@pytest.mark.long_repeats
@pytest.mark.parametrize(
    ("name", "text", "why"),
    [
        ("team.yaml", "check: 'true'", "it changes team.yaml"),
        (".claude/settings.json", "{}", "can widen what agents may do: .claude/settings.json"),
        ("web/.Codex/config.toml", "a = 1", "can widen what agents may do: web/.Codex/config.toml"),
        (".mcp.json", "{}", "can widen what agents may do: .mcp.json"),
        ("deploy.pem", KEY, "it adds a private key: deploy.pem"),
        ("dump.bin", None, "it adds a file of over 10 MiB: dump.bin"),
    ],
    ids=["settings", "claude", "codex", "mcp", "key", "large"],
)
def test_what_only_the_human_may_allow_waits_for_them_and_holds_up_no_other(shop, name, text, why):
    task, other = propose(shop, {name: text or bytes((10 << 20) + 1)}), propose(shop, {"other.txt": "other"})
    shop.drain()
    assert (shop.state(task), shop.state(other)) == ("in_review", "answered")
    (review,) = shop.human.pending()
    assert why in review.body
    with pytest.raises(Refused, match="not an open request"):
        shop.bo.member.reply("Mine is fine", review.id, "approve")
    shop.human.reply("Fine", review.id, "approve")
    shop.drain()
    assert name in shop.git("ls-tree", "-r", "--name-only", shop.branch)


def test_a_teammate_is_not_asked_for_what_only_the_human_may_allow(shop, cy):
    in_review(shop, {"team.yaml": "check: 'true'"})
    assert (cy.member.recv(0), len(shop.human.pending())) == (None, 1)


@pytest.mark.parametrize(("verdict", "then"), [("approve", "queued"), ("changes", "canceled")])
def test_after_treats_changes_as_not_answered(shop, verdict, then):
    review = shop.ana.ask("bo", "Look at this", "review")
    task = shop.ana.ask("bo", "Ship it", "task", after=[review.id])
    shop.bo.answer(shop.bo.take(review).message, kind=verdict)
    assert shop.state(task) == then


@pytest.mark.parametrize(("review", "state"), [("", "answered"), ("human", "in_review")])
def test_a_change_in_review_follows_a_new_setting(shop, review, state):
    shop.tie(review="@nobody")
    task, risky = in_review(shop, {"new.txt": "new"}), in_review(shop, {"team.yaml": "check: 'true'"})
    assert task.id in shop.tie(review=review).hints[0]
    shop.drain()
    assert (shop.state(task), shop.state(risky)) == (state, "in_review")
    assert len(shop.human.pending()) == 1 + bool(review)


def test_an_approval_does_not_pass_for_that_of_a_reviewer_who_is_set_later(shop, cy):
    task = in_review(shop, {"new.txt": "new"})
    cy.answer(cy.take().message, kind="approve")
    shop.tie(review="human")
    shop.drain()
    assert (shop.state(task), len(shop.human.pending())) == ("in_review", 1)
