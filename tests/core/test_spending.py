"""What is spent on each request, by each member and by the team; and the caps that stop work."""

import pytest

from core.local import DAY, MINUTE, Wire, breaches, crash, deliver, ids, unread, was_rung
from teammates.commands import budgets
from teammates.commands.context import Context
from teammates.protocol import spending
from teammates.protocol.errors import Usage
from teammates.ui.needs import needs


@pytest.fixture
def worker(local):
    return local.agent("bo", labels=["dev"])


def is_stopping(agent):
    return agent.take_mail(injects_while_running=True).stop


def totals(local):
    team = local.team.budget()["team"]
    return team["tokens"], team["cost"]


def budget(local, wakes=None, member=None, all=False, cost=None, tokens=None, name="human"):
    return str(budgets.budget(Context("cli", member=local.member(name)), wakes, member, all, cost, tokens).text)


# Counting


@pytest.mark.parametrize(
    ("parts", "text"),
    [
        ([], ""),
        ([(1200, 0.0)], "1,200 tokens"),
        ([(None, 0.0004)], "$0.0004"),
        ([(10, 1234.5), (5, None)], "$1,234.50 for 10 tokens, and 5 tokens with no price"),
    ],
)
def test_what_is_not_known_never_reads_as_nothing(parts, text):
    assert spending.describe(spending.total(parts)) == text


def test_usage_that_is_reported_late_counts_for_the_request_that_it_was_for(local, ana, worker, task):
    second = ana.ask("bo", "And this", "task")
    worker.usage(1, 0.25), worker.reply("Done", task.id), worker.run_ended(), worker.usage(2, 0.25)
    worker.take_mail(injects_while_running=True), worker.usage(4, 0.25)
    worker.mark_seen([second.id]), worker.usage(8, 1)
    assert [ana.show(it.id).spent for it in (task, second)] == [(7, 0.75, 0), (8, 1, 0)]


def test_the_totals_outlast_pruning(local, ana, worker, task):
    worker.usage(7, 0.5), worker.reply("Done"), worker.run_ended(), ana.wait(task.id, 0)
    local.now += DAY
    ana.tell("bo", "Something newer")
    list(local.team.prune(local.now - 1, really=True))
    assert (len(local.team.history()), totals(local), breaches(local)) == (1, (7, 0.5), [])


def test_a_task_adds_up_its_workers_on_all_machines_and_a_newcomer_learns_the_totals(tmp_path):
    with Wire.of(tmp_path, 2) as wire:
        ana, bo = wire.a.member("ana"), wire.b.agent("bo", labels=["dev"])
        wire.flush()
        task = ana.ask("@dev", "Build it", "task", any=True)
        cy = wire.a.agent("cy", labels=["dev"])
        wire.flush(), deliver(bo), wire.flush()
        for _ in range(4):
            bo.usage(100, 0.25)
        assert wire.waiting("b", "a") == []  # model calls cost the link nothing
        crash(bo), wire.b.status("bo"), wire.flush()
        deliver(cy), cy.usage(50, None), cy.reply("Done"), cy.run_ended(), wire.flush()
        assert ana.show(task.id).to_json()["spent"] == {"tokens": 450, "cost": 1, "unpriced_tokens": 50}
        wire.join("a", wire.add())
        assert [totals(it) for it in wire.machines.values()] == [(450, 1)] * 3
        used = [(it.member, it.detail["tokens"]) for it in wire.a.team.events() if it.event == "usage"]
        assert used == [("bo", 400), ("cy", 50)]
        assert budget(wire.a).splitlines()[1:] == [
            "bo: spent $1.00 for 400 tokens",
            "cy: spent 50 tokens; no cap",
            "the whole team: spent $1.00 for 400 tokens, and 50 tokens with no price; no cap",
        ]


# Caps


@pytest.mark.parametrize(("cap", "lift"), [({"cost": 1}, "--cost none"), ({"tokens": 200}, "--tokens none")])
def test_a_members_cap_stops_its_run_and_its_task_moves_on_at_no_cost(local, ana, worker, cap, lift):
    human = local.human()
    local.team.budget(member="bo", **cap)
    task = ana.ask("@dev", "Build it", "task", any=True)
    cy = local.agent("cy", labels=["dev"])
    deliver(worker), worker.usage(100, 0.5)
    assert not is_stopping(worker)
    worker.usage(100, 0.5)
    assert was_rung(worker) and is_stopping(worker) and deliver(cy) == []  # not while bo may still be at it
    worker.run_ended(), worker.usage(1, 0.1)
    assert [(it.message.id, it.attempt) for it in deliver(cy)] == [(task.id, 1)]
    (told,) = unread(human)
    assert f"`team budget --member bo {lift}` lifts it" in told


def test_a_task_that_is_left_open_as_the_cap_is_reached_moves_on_too(local, ana, worker):
    local.team.budget(member="bo", cost=1)
    task = ana.ask("@dev", "Build it", "task", any=True)
    cy = local.agent("cy", labels=["dev"])
    deliver(worker), worker.run_ended(), worker.usage(1, 1)
    assert ids(deliver(cy)) == [task.id]


@pytest.mark.parametrize("member", ["bo", None])
def test_work_waits_over_a_weekend_for_a_cap_to_be_raised_again_and_again(local, ana, worker, task, member):
    human = local.human()
    pooled = ana.ask("@dev", "And this", "task", any=True)
    local.team.budget(member=member, cost=1)
    for _ in range(2):
        worker.usage(1, 1)
        assert is_stopping(worker)
        worker.run_ended()
        local.now += 3 * DAY
        assert (deliver(worker), len(unread(human))) == ([], 1)
        local.team.budget(member=member, cost=1, from_now=True)
        (again,) = [it for it in deliver(worker) if it.message.kind == "task"]
        assert (again.message.id, again.attempt, "reminder" in again.text, unread(human)) == (task.id, 1, False, [])
    assert (local.state(pooled), breaches(local)) == ("queued", [])


def test_a_run_for_no_request_is_woken_again_and_a_humans_run_is_not_stopped(local, ana, worker):
    ana.tell("bo", "Look at this", priority="urgent"), deliver(worker)
    local.team.budget(member="bo", cost=0)
    worker.run_ended(), worker.run_started(by_human=True)
    assert not is_stopping(worker)
    worker.run_ended(), local.team.budget(member="bo", cost=-1)
    assert "go on with what is left" in deliver(worker)[0].text


def test_the_teams_cap_counts_and_stops_all_machines_and_is_one_need(tmp_path):
    with Wire.of(tmp_path, 2) as wire:
        human, bo, cy = wire.a.human(), wire.a.agent("bo"), wire.b.agent("cy")
        wire.a.team.budget(tokens=100), wire.flush()
        tasks = [human.ask(name, "Build it", "task") for name in ("bo", "cy")]
        wire.flush(), deliver(bo), deliver(cy)
        cy.usage(30, None), wire.later(MINUTE), cy.usage(30, None), wire.flush()
        bo.usage(40, None), wire.flush()
        assert is_stopping(bo) and is_stopping(cy)
        bo.run_ended(), cy.run_ended(), wire.later(5 * MINUTE)
        assert len(unread(human)) == 1
        found = needs(wire.a.team, wire.a.team.roster(), wire.a.team.tasks())
        cure = "team budget --all --tokens +100k (for no cap: team budget --all --tokens none)"
        assert [(it.who, it.cure("team")) for it in found] == [("everyone", cure)]
        wire.join("a", "b", wire.add())
        assert wire.c.team.budget()["team"]["reached"] == "100 tokens"
        wire.c.team.budget(tokens=-1), wire.flush()
        assert ids(deliver(bo) + deliver(cy)) == [it.id for it in tasks]


@pytest.mark.parametrize(("member", "whose"), [("cx", "--member cx"), (None, "--all")])
def test_a_cap_in_money_on_a_harness_with_no_price_says_so(local, member, whose):
    local.agent("cx", harness="codex")
    warning = budget(local, member=member, cost="5").splitlines()[-1]
    assert warning.startswith("cx reports no price") and f"`team budget {whose} --tokens 5m`" in warning
    assert "no price" not in budget(local, member=member, tokens="5m")


def test_the_human_is_told_once_of_each_member_that_later_shows_no_price(local, worker):
    local.team.budget(cost=5)
    codex = local.agent("cx", harness="codex")
    assert len(unread(local.human())) == 1
    for agent in (worker, codex) * 2:
        agent.usage(10, 0)
    assert [text.partition(",")[0] for text in unread(local.human())] == ["cx reports no price", "bo reports no price"]


def test_the_forms_of_the_command(local, worker):
    worker.usage(1000, 2)
    assert "bo: spent $2.00 for 1,000 tokens; cap $2.50\n" in budget(local, cost="$2.5", name="bo")
    assert budget(local, cost="+1", tokens="+1.5k").endswith("tokens; cap $3.00 and 2,500 tokens")
    stopped = budget(local, all=True, cost="1", tokens="none", name="bo")
    assert stopped.endswith("--all --cost none") and "cap $1.00; stopped until" in stopped
    for wrong in ({"tokens": "5g"}, {"cost": "-1"}, {"cost": "+1", "tokens": "5"}, {"member": "bo", "all": True}):
        with pytest.raises(Usage):
            budget(local, **wrong)


@pytest.mark.parametrize(
    ("cap", "option", "amount"),
    [(0, "cost", "+1"), (20, "cost", "+5"), (130, "cost", "+30"), (500, "tokens", "+100k"), (20e6, "tokens", "+5m")],
)
def test_the_raise_that_is_offered_lets_the_team_go_on_however_far_it_has_overshot(local, cap, option, amount):
    local.team.budget(**{option: int(cap)})
    local.agent("bo").usage(tokens=90_000_000, cost=900)
    assert local.team.budget()["team"]["raise"] == f"team budget --all --{option} {amount}"
    assert "stopped" not in budget(local, all=True, **{option: amount})
