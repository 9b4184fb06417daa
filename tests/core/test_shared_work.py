"""The work queue, dependencies, claims, decisions and search."""

import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from core.local import HOUR, MINUTE, crash, deliver, ids
from teammates import Refused
from teammates.guard import globs
from teammates.protocol import limits

SEEDED = settings(
    max_examples=150, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


def test_each_queued_task_goes_to_one_free_member_even_one_who_joins_later(local, ana):
    tasks = [ana.ask("@qa", f"t{number}", "task", any=True) for number in range(3)]
    assert [it.receipts["@qa"][:2] for it in tasks] == [("queued", 1), ("queued", 2), ("queued", 3)]
    bo, cy = local.agent("bo", labels=["QA"]), local.agent("cy", labels=["qa"])
    assert (ids(deliver(bo)), ids(deliver(cy))) == ([tasks[0].id], [tasks[1].id])
    with pytest.raises(Refused, match="not an open request"):
        bo.reply("mine too", tasks[1].id)
    cy.reply("done")
    cy.run_ended()
    assert ids(deliver(cy)) == [tasks[2].id]
    assert list(local.team.show(tasks[1].id).receipts) == ["cy"]


@pytest.mark.parametrize("how", ["rejects", "dies", "leaves"])
def test_a_task_moves_on_and_only_the_outcome_wakes_the_asker(local, how):
    ana, bo = local.agent("ana"), local.agent("bo", labels=["qa"])
    task = ana.ask("@qa", "x", "task", any=True)
    cy = local.agent("cy", labels=["qa"])
    deliver(bo)
    {"rejects": lambda: bo.reply("no", kind="reject"), "dies": lambda: crash(bo), "leaves": bo.leave}[how]()
    assert local.state(task) == "queued" and deliver(ana) == []
    assert [(it.message.id, it.attempt) for it in deliver(cy)] == [(task.id, 1 + (how == "dies"))]
    if how != "rejects":
        assert local.member("bo").reply("I was replaced", task.id).late and deliver(ana) == []
    answer = cy.reply("done")
    assert ids(deliver(ana)) == [answer.id] and local.state(task, "cy") == "answered"


def test_a_task_that_everyone_rejects_or_nobody_takes_ends(local, ana):
    workers = [local.member(name, labels=["qa"]) for name in ("bo", "cy")]
    task, orphan = ana.ask("@qa", "x", any=True), ana.ask("@ops", "x", any=True)
    for worker in workers:
        worker.recv(0)
        worker.reply(f"not {worker.name}", kind="reject")
        assert worker.recv(0) is None
    assert ana.wait(task.id, 0).body == "not cy"
    local.now += 24 * HOUR
    assert local.state(orphan) == "timed_out"


def test_a_dependent_request_comes_once_with_the_results(local, ana, bo, cy):
    first, second = ana.ask("bo", "1"), ana.ask("bo", "2")
    last = ana.ask("cy", "merge", "task", after=[first.id, second.id])
    bo.reply("result one", first.id)
    assert local.state(last) == "blocked" and cy.recv(0) is None and cy.pending() == []
    bo.reply("result two", second.id)
    delivery = cy.recv(0)
    assert delivery.message.body == "merge" and "| result one" in delivery.text and "| result two" in delivery.text
    assert local.state(ana.ask("cy", "already answered", after=[first.id])) == "queued"


def test_a_long_chain_ends_with_its_first_link_and_the_asker_is_told_which(local, ana, bo):
    chain = [ana.ask("bo", "0")]
    for _ in range(400):
        chain.append(ana.ask("bo", "next", after=[chain[-1].id]))
    bo.reply("no", kind="fail")
    assert local.state(chain[-1]) == "canceled"
    assert f"{chain[0].id}, which ended as failed" in ana.wait(chain[1].id, 0).body


@pytest.fixture
def repo(tmp_path, ana, bo):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", "-C", tmp_path / "repo"]
    (tmp_path / "repo/src/api").mkdir(parents=True)
    for words in (["init"], ["commit", "--allow-empty", "-m", "x"], ["worktree", "add", "../side"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    ana.folder, bo.folder = str(tmp_path / "repo"), str(tmp_path / "repo/src")
    return tmp_path / "repo"


def test_an_overlap_is_refused_naming_holder_task_and_age(local, ana, bo, repo):
    task = bo.ask("ana", "x", "task")
    ana.recv(0)
    ana.claim("src/api/**")
    local.now += 5 * MINUTE
    for glob in ("api/new.py", "api", "**/*.py", "../src/*/x", ".", "{web,api}/a", "ap[hi]/a"):
        with pytest.raises(Refused, match=f"ana claimed src/api/\\*\\* for task {task.id} 5m ago"):
            bo.claim("free.txt", glob)
    assert [it.glob for it in local.team.claims()] == ["src/api/**"]
    assert [it.glob for it in bo.claim("apiary/*", "*.py")] == ["src/apiary/*", "src/*.py"]
    assert [it.glob for it in bo.claim("[id]/page.tsx")] == ["src/[id]/page.tsx"]
    ana.reply("done")
    assert {it.holder for it in local.team.claims()} == {"bo"}


def test_an_edit_is_stopped_in_the_same_tree_and_warned_of_in_another(local, ana, bo, repo):
    ana.claim("src/api", "app/[id]/page.tsx")
    (repo / "link").symlink_to("src/api")
    subprocess.run(["git", "init", "-q", repo.parent / "other"], check=True)
    paths = [
        "api/a.py",
        f"{repo}/link/b.py",
        "../app/[id]/page.tsx",
        "../../side/src/api/a.py",
        "../../other/src/api/a",
        "b.py",
    ]
    assert [bo.check_edit(path)[0] for path in paths] == ["stop", "stop", "stop", "warn", "free", "free"]
    assert ana.check_edit("src/api/a.py")[0] == "free"


def test_claims_end_by_release_leaving_expiry_or_the_human(local, ana, bo, repo):
    human = local.human()
    human.folder = str(repo)
    ana.claim("a.py", "b.py", "c.py")
    bo.claim("d.py")
    with pytest.raises(Refused, match="holder or the human"):
        bo.release("../a.py")
    assert [it.glob for it in ana.release("a.py") + human.release("b.py")] == ["a.py", "b.py"]
    local.now += 29 * MINUTE
    ana.tell("bo", "activity")
    local.now += 29 * MINUTE
    assert [it.glob for it in local.team.claims()] == ["c.py"]
    ana.leave()
    assert local.team.claims() == []


patterns = st.lists(st.sampled_from(["a", "b", "ab", "*", "**", "a*", "*a", "?", "?b"]), min_size=1, max_size=2)


@SEEDED
@given(one=patterns, other=patterns)
def test_a_claim_stops_an_edit_that_overlaps_it(ana, bo, repo, one, other):
    expected = globs.Comparer().overlap("/".join(one), "/".join(other))
    bo.folder = ana.folder
    ana.claim("/".join(one))
    assert not expected or bo.check_edit("/".join(other))[0] == "stop"
    ana.release()


def test_decisions_are_for_everyone_and_a_newcomer_hears_the_current_ones_within_a_budget(local, ana, bo):
    for number in range(30):
        ana.tell("bo", f"rule {number} " + "x" * 200, "decision")
    old = ana.tell("bo", "we use port 80", "decision")
    bo.tell("ana", "we use port 8080", "decision", supersedes=old.id)
    assert [it.body for it in local.team.decisions()][30:] == ["we use port 8080"]
    cy = local.agent("cy")
    for _ in range(2):
        text = cy.riders(new_run=True)[1]
        assert "port 8080" in text and "port 80\n" not in text and "more: see" in text
        assert len(text) < limits.DECISION_CHARS + 300
        cy.compacted()


def test_search_ranks_filters_and_shows_a_model_only_its_own(local, ana, bo, cy):
    weak = ana.tell("bo", "the parser is one of many things in a long and rambling message about much else")
    strong = ana.ask("bo", "Parsers: parser!", subject="parser")
    decision = ana.tell("bo", "keep the parser 解析器 small", "decision")

    def found(words, **options):
        return [message.id for message in local.team.search(words, **options)]

    assert found("parser") == [strong.id, decision.id, weak.id] == found("pars*", reader="bo")
    assert found("parser", reader="cy") == found("解析") == found("small PARSER") == [decision.id]
    assert found("parser", actionable=True) == found("parser", kind="question") == [strong.id]
    assert found("parser", sender="bo") == found(b"bo".hex() + "0") == []
    pooled = ana.ask("@qa", "lexer", any=True, thread="T 1")
    assert found("lexer", reader="cy") == []
    cy.label("qa"), cy.recv(0)
    assert found("lexer", reader="cy", thread="T 1", sender="ANA") == [pooled.id]


@SEEDED
@given(words=st.one_of(st.text(), st.text("\"*()-:^ ANDORNEAR{}+\\'")))
def test_any_text_is_a_valid_query(local, words):
    assert local.team.search(words) == []
