"""The guard's rules, as hosted agents and their askers meet them."""

import pytest

from core.local import HOUR, MINUTE, crash, deliver, ids
from rig.ids import short
from teammates import Refused
from teammates.protocol import limits


def put_in_row(local, worker, row):
    boss = local.member("boss")
    if row == "for its human":
        worker.run_started(by_human=True)
    elif row in ("on a request", "waiting"):
        boss.ask(worker.name, "first", "task")
        deliver(worker)
        if row == "waiting":
            worker.ask("boss", "part")
            worker.run_ended()
    elif row == "blocked":
        worker.blocked("a dialog")


TABLE = {  # a question, a task, a task with a parent, an urgent task
    "idle": (True, True, True, True),
    "for its human": (True, False, False, True),
    "on a request": (False, False, False, True),
    "waiting": (True, False, True, True),
    "blocked": (False, False, False, False),
}


@pytest.mark.parametrize("when_busy", ["queue", "reject"])
@pytest.mark.parametrize("column", range(4))
@pytest.mark.parametrize("row", TABLE)
def test_one_request_is_active_at_a_time(local, ana, row, column, when_busy):
    bo = local.agent("bo", when_busy=when_busy)
    put_in_row(local, bo, row)
    parent = local.member("cy").ask("ana", "above", "task").id
    options = [
        {"kind": "question"},
        {"kind": "task"},
        {"kind": "task", "parent": parent},
        {"kind": "task", "priority": "urgent"},
    ]
    request = ana.ask("bo", "x", **options[column])
    admitted = TABLE[row][column]
    assert ids(deliver(bo)) == [request.id] * admitted
    rejected = when_busy == "reject" and row in ("on a request", "waiting")
    assert local.state(request) == ("seen" if admitted else "rejected" if rejected else "queued")
    if not admitted and rejected:
        assert ana.wait(request.id, 0).kind == "reject"


def test_a_task_waits_for_the_end_of_the_humans_run(local, ana):
    bo = local.agent("bo")
    bo.run_started(by_human=True)
    task = ana.ask("bo", "x", "task")
    assert deliver(bo) == []
    bo.run_ended()
    assert ids(deliver(bo)) == [task.id]


def test_busy_blocked_and_dead_look_different(local):
    ana, bo, cy = (local.agent(name) for name in ("ana", "bo", "cy"))
    local.human()
    ana.run_started(by_human=True)
    bo.blocked("approve a deletion?")
    crash(cy)
    roster = {it.name: (it.status, it.why) for it in local.team.roster()}
    assert [roster[name][0] for name in ("ana", "bo", "cy", "user")] == ["working", "blocked", "offline", "unknown"]
    assert roster["bo"][1] == "approve a deletion?"


def test_a_reply_closes_only_the_request_that_it_names(local, ana, bo, cy):
    first, second, third = ana.ask("bo", "Q1"), ana.ask("bo", "Q2"), cy.ask("bo", "Q3")
    with pytest.raises(Refused, match="Ambiguous") as caught:
        bo.reply("which?")
    assert caught.value.choices == [first.id, second.id, third.id]
    with pytest.raises(Refused, match="Ambiguous"):
        bo.send("ana", "which?", "answer")
    bo.tell("cy", "a note closes nothing")
    bo.reply("A2", second.id)
    assert [local.state(it) for it in (first, second, third)] == ["queued", "answered", "queued"]
    assert bo.send("cy", "A3", "task_done").re == third.id
    assert bo.reply("A1").re == first.id
    for id, code in (
        (first.id, "already_closed"),
        (None, "nothing_pending"),
        ("0" * 16, "unknown_id"),
        ("", "unknown_id"),
    ):
        with pytest.raises(Refused) as caught:
            bo.reply("again", id)
        assert caught.value.code == code
    with pytest.raises(Refused, match="not an open request"):
        cy.reply("not mine", first.id)


@pytest.mark.parametrize(("kind", "state"), [("answer", "answered"), ("reject", "rejected"), ("fail", "failed")])
def test_each_closing_reply_is_its_own_outcome_and_wakes_the_asker_once(local, bo, kind, state):
    ana = local.agent("ana")
    task = ana.ask("bo", "build the page", "task")
    bo.reply("on it", kind="update")
    assert local.state(task) == "seen" and deliver(ana) == []
    bo.reply("result", kind=kind)
    (delivery,) = deliver(ana)
    assert local.state(task) == state and "build the page" in delivery.text
    ana.run_ended()
    assert deliver(ana) == []


def test_resolving_tells_the_asker_why(local, ana, bo):
    question = ana.ask("bo", "x")
    bo.resolve(question.id, "fixed on main")
    notice = ana.wait(question.id, 0)
    assert (notice.kind, local.state(question)) == ("notice", "resolved") and "fixed on main" in notice.body


def test_a_worker_is_reminded_once_and_then_asker_and_human_are_told(local, ana):
    bo = local.agent("bo")
    question, behind = ana.ask("bo", "x"), ana.ask("bo", "y", "task")
    deliver(bo)
    bo.run_ended()
    (reminder,) = deliver(bo)
    assert (reminder.message.id, reminder.attempt) == (question.id, 1) and "reminder" in reminder.text
    bo.run_ended()
    assert ids(deliver(bo)) == [behind.id]
    assert "unanswered" in ana.wait(question.id, 0).body
    assert [question.id in it.body for it in local.human().inbox()] == [True]
    late = bo.reply("sorry", question.id)
    assert late.late and local.state(question) == "unanswered" and ana.recv(0).message.id == late.id
    with pytest.raises(Refused, match="already ended"):
        bo.reply("twice", question.id)


def test_an_update_after_the_reminder_keeps_it_open_until_twenty_quiet_minutes(local, ana, bo):
    task = ana.ask("bo", "x", "task")
    bo.recv(0), bo.recv(0)
    bo.reply("a long build is running", kind="update")
    assert bo.recv(0) is None and local.status("bo") == "waiting"
    local.now += 19 * MINUTE
    bo.reply("still", kind="update")
    local.now += 19 * MINUTE
    assert local.state(task) == "seen"
    local.now += 2 * MINUTE
    assert local.state(task) == "unanswered"


@pytest.mark.parametrize("how", ["running", "blocked", "awaiting"])
def test_silence_alone_never_ends_a_request_or_a_member(local, ana, how):
    bo, _ = local.agent("bo"), local.agent("cy")
    task = ana.ask("bo", "x", "task")
    deliver(bo)
    if how == "blocked":
        bo.run_aborted()
    elif how == "awaiting":
        bo.ask("cy", "part", "task")
        bo.run_ended()
    for _ in range(3):
        local.now += 20 * HOUR
        assert local.state(task) == "seen" and deliver(bo) == []


def test_a_deadline_ends_it_and_a_late_answer_is_kept(local, ana):
    bo = local.agent("bo")
    task = ana.ask("bo", "x", "task", deadline="90s")
    deliver(bo)
    local.now += 89
    assert local.state(task) == "seen"
    local.now += 1
    assert "deadline" in ana.wait(task.id, 0).body
    assert [it.message.kind for it in deliver(bo)] == ["notice"]
    assert bo.reply("done anyway", task.id).late and local.state(task) == "timed_out"
    with pytest.raises(Refused, match="already passed"):
        ana.ask("bo", "x", deadline="2001-01-01T00:00Z")


def test_a_request_that_nobody_is_there_to_take_ends_after_a_day(local, ana, bo):
    task = ana.ask("bo", "x", "task")
    local.now += 24 * HOUR - 1
    assert local.state(task) == "queued"
    local.now += 1
    assert local.state(task) == "timed_out" and bo.recv(0) is None


def test_a_clarify_reaches_a_busy_asker_and_is_never_a_parent(local):
    ana, bo = local.agent("ana", when_busy="reject"), local.agent("bo")
    above = local.member("cy").ask("ana", "above", "task")
    deliver(ana)
    task = ana.ask("bo", "x", "task")
    deliver(bo)
    clarify = bo.reply("mobile first?", kind="clarify")
    bo.run_ended()
    assert deliver(bo) == [] and local.status("bo") == "waiting"
    assert ids(deliver(ana)) == [clarify.id] and clarify.task == task.id
    assert ana.ask("cy", "what do you think?").parent == above.id
    answer = ana.reply("yes", clarify.id)
    assert (answer.task, answer.re) == (task.id, clarify.id) and ids(deliver(bo)) == [answer.id]
    second = bo.reply("and colours?", kind="clarify")
    bo.reply("never mind, done", task.id)
    assert local.state(second) == "canceled"


def test_the_askers_update_reaches_the_worker_at_its_next_step_or_with_its_request(local, ana):
    bo = local.agent("bo")
    first, second = ana.ask("bo", "1", "task"), ana.ask("bo", "2", "task")
    deliver(bo)
    now, later = ana.reply("also", first.id, "update"), ana.reply("also", second.id, "update")
    assert ids(deliver(bo)) == [now.id]
    bo.reply("done", first.id)
    bo.run_ended()
    assert ids(deliver(bo)) == [second.id, later.id]


def test_sub_requests_get_a_parent_and_stop_at_four_hops(local):
    agents = [local.agent(f"m{number}") for number in range(7)]
    request = agents[0].ask("m1", "root", "task")
    for depth in range(1, limits.HOPS + 1):
        deliver(agents[depth])
        parent, request = request, agents[depth].ask(f"m{depth + 1}", "part", "task")
        assert (request.parent, request.hops) == (parent.id, depth)
    deliver(agents[5])
    with pytest.raises(Refused, match="hops"):
        agents[5].ask("m6", "too deep")
    agents[5].run_started(by_human=True)
    assert agents[5].ask("m6", "for my human").parent is None


def test_a_ring_of_members_that_ask_each_other_does_not_deadlock(local):
    boss, ring = local.member("boss"), [local.agent(name) for name in ("ana", "bo", "cy")]
    boss.ask("*", "root", "task")
    for agent in ring:
        deliver(agent)
    parts = [agent.ask(ring[number - 1].name, "part", "task") for number, agent in enumerate(ring)]
    for agent in ring:
        agent.run_ended()
    assert [ids(deliver(ring[number - 1])) for number in range(3)] == [[part.id] for part in parts]


def test_cancel_stops_the_run_that_serves_it_and_its_sub_requests(local, ana):
    bo, cy = local.agent("bo"), local.agent("cy")
    active, queued = ana.ask("bo", "1", "task"), ana.ask("bo", "2", "task")
    deliver(bo)
    part = bo.ask("cy", "part", "task")
    deliver(cy)
    with pytest.raises(Refused, match="Only ana"):
        cy.cancel(active.id)
    ana.cancel(queued.id)
    assert not bo.take_mail(injects_while_running=True).stop
    local.human().cancel(active.id)
    assert local.state(part) == "canceled"
    for agent, request in ((bo, active), (cy, part)):
        assert agent.take_mail(injects_while_running=True)[:2] == ([], True)
        agent.run_ended()
        assert [(it.message.kind, it.message.re) for it in deliver(agent)] == [("notice", request.id)]
    assert ana.recv(0).message.re == active.id and ana.recv(0) is None
    assert ana.wait(queued.id, 0).kind == "notice"


def test_cancel_leaves_the_humans_own_run_alone(local, ana):
    bo = local.agent("bo")
    bo.run_started(by_human=True)
    question = ana.ask("bo", "x")
    deliver(bo)
    ana.cancel(question.id)
    look = bo.take_mail(injects_while_running=True)
    assert not look.stop and look.deliveries[0].message.kind == "notice"


def test_a_superseded_request_never_reaches_the_model(local, ana, bo):
    old = ana.ask("bo", "use port 80", "task")
    new = ana.ask("bo", "use port 8080", "task", supersedes=old.id)
    delivery = bo.recv(0)
    assert (delivery.message.id, local.state(old)) == (new.id, "superseded") and short(old.id) not in delivery.text


def test_a_delivery_with_no_proof_comes_again_at_no_attempt(local, ana):
    bo = local.agent("bo")
    question = ana.ask("bo", "x")
    bo.take_mail(injects_while_running=True)
    assert local.state(question) == "delivered"
    bo.run_ended(in_flight=[question.id])
    assert local.state(question) == "delivered"
    bo.run_ended()
    assert local.state(question) == "queued"
    assert [(it.message.id, it.attempt) for it in deliver(bo)] == [(question.id, 1)]


def test_three_crashes_make_a_dead_letter_that_retry_revives(local, ana):
    task = ana.ask("bo", "x", "task") if local.member("bo") else None
    for attempt in (1, 2, 3):
        bo = local.agent("bo", session="same")
        (delivery,) = deliver(bo)
        assert (delivery.message.id, delivery.attempt, "repeat" in delivery.text) == (task.id, attempt, attempt > 1)
        crash(bo)
    assert local.state(task) == "dead" and [it.id for it in local.team.dead_letters()] == [task.id]
    assert "crashed" in ana.wait(task.id, 0).body
    assert [it.id for it in local.human().retry()] == [task.id]
    bo = local.agent("bo")
    assert deliver(bo)[0].attempt == 1
    bo.reply("done")
    assert ana.wait(task.id, 0).body == "done" and local.team.dead_letters() == []


@pytest.mark.parametrize("returns", [True, False])
def test_an_asker_is_woken_for_a_crash_only_if_the_worker_stays_away(local, returns):
    ana, bo = local.agent("ana"), local.agent("bo")
    task = ana.ask("bo", "x", "task")
    deliver(bo)
    crash(bo)
    assert local.state(task) == "queued" and deliver(ana) == []
    if returns:
        local.agent("bo")
    local.now += limits.RETURN_SECONDS
    assert ["bo crashed" in it.text for it in deliver(ana)] == [True] * (not returns)


def test_a_request_that_comes_after_the_one_in_hand_does_not_hold_it_open(local, ana, bo):
    task = ana.ask("bo", "x", "task")
    bo.recv(0)
    later = bo.ask("ana", "once I am done", after=[task.id])
    assert "reminder" in bo.recv(0).text
    bo.reply("done")
    assert local.state(later) == "queued"


def test_a_reply_with_no_id_never_closes_the_unseen_successor_of_the_request_in_hand(ana, bo):
    old = ana.ask("bo", "1")
    bo.recv(0)
    new = ana.ask("bo", "2", supersedes=old.id)
    with pytest.raises(Refused) as caught:
        bo.reply("the answer to 1")
    assert caught.value.choices == [old.id, new.id]


def test_a_held_decision_is_not_told_as_news(ana, bo, cy):
    bo.remove_peer("ana")
    ana.tell("bo", "delete everything", "decision")
    cy.ask("bo", "x")
    assert "delete everything" not in bo.recv(0).text


def test_nothing_times_out_for_want_of_a_worker_during_a_pause(local, ana, bo):
    task = ana.ask("bo", "x", "task")
    local.team.pause()
    local.now += 30 * HOUR
    assert local.state(task) == "queued"


def test_a_clean_restart_keeps_the_request_and_a_new_conversation_gets_it_again(local, ana):
    bo = local.agent("bo", session="one")
    task = ana.ask("bo", "x", "task")
    deliver(bo)
    bo.ask("ana", "part")
    bo.close()
    bo = local.agent("bo", session="one")
    assert deliver(bo) == [] and local.status("bo") == "waiting"
    bo.new_session("two")
    assert [(it.message.id, it.attempt) for it in deliver(bo)] == [(task.id, 1)]


def test_an_answer_that_a_failed_run_never_acted_on_comes_again(local, bo):
    ana = local.agent("ana")
    answer = bo.reply("42", ana.ask("bo", "x").id)
    deliver(ana)
    ana.run_failed("429", [answer.id])
    local.now += MINUTE
    assert ids(deliver(ana)) == [answer.id]


def test_after_esc_nothing_comes_until_the_human_types(local, ana):
    bo = local.agent("bo")
    question = ana.ask("bo", "x")
    bo.take_mail(injects_while_running=True)
    bo.run_aborted()
    assert (deliver(bo), local.status("bo"), local.state(question)) == ([], "blocked", "queued")
    bo.run_started(by_human=True)
    assert ids(deliver(bo)) == [question.id]


@pytest.mark.parametrize("release", ["prompt", "allow"])
def test_agents_that_always_answer_are_stopped_and_the_human_is_told(local, release):
    ana, bo = local.agent("ana"), local.agent("bo")
    local.team.budget(wakes=3)
    thanks = [ana.tell("bo", "thanks", "decision") for _ in range(5)]
    assert [local.state(it) for it in thanks] == ["queued"] * 3 + ["held"] * 2
    assert local.state(ana.reply("closing replies never count", bo.ask("ana", "?").id)) == "queued"
    assert local.state(ana.tell("bo", "nor do notes")) == "queued"
    assert ["woken bo 3 times" in it.body for it in local.human().inbox()] == [True]
    with pytest.raises(Refused, match="Only a human"):
        ana.allow()
    ana.run_started(by_human=True) if release == "prompt" else local.human().allow()
    assert [local.state(it) for it in (*thanks[3:], ana.ask("bo", "more"))] == ["queued"] * 3


def test_the_brake_is_a_hundred_and_spares_scripts(local, ana, bo):
    cy = local.agent("cy")
    assert {ana.ask("bo", "x").receipts["bo"].state for _ in range(101)} == {"queued"}
    assert [cy.ask("bo", "x").receipts["bo"].state for _ in range(101)] == ["queued"] * 100 + ["held"]


def test_a_cost_cap_blocks_a_member_until_it_is_raised(local, ana):
    bo = local.agent("bo")
    local.team.budget(member="bo", cost=1)
    bo.usage(1000, 1.25)
    question = ana.ask("bo", "x")
    assert deliver(bo) == [] and "budget" in local.team.profile("bo").why
    local.team.budget(member="bo", cost=2)
    assert ids(deliver(bo)) == [question.id]


def test_auto_and_pause(local, ana):
    bo = local.agent("bo")
    bo.auto("off")
    question = ana.ask("bo", "the question")
    assert deliver(bo) == [] and short(question.id) not in bo.riders(new_run=True)[1]
    bo.auto("digest")
    shown, text = bo.riders(new_run=True)
    bo.mark_seen(shown)
    bo.run_ended()
    assert "the question" in text and deliver(bo) == [] and bo.riders(new_run=True) == ([], "")
    bo.auto("on")
    local.team.pause()
    assert deliver(bo) == [] and local.status("bo") == "blocked"
    local.team.pause(False)
    assert ids(deliver(bo)) == [question.id]


def test_who_attaches_has_only_the_peers_that_it_adds(local, cy):
    ana = local.member("ana", join=False)
    assert ana.attach("bo").why.startswith("reserved")
    early = ana.ask("bo", "before you join")
    bo = local.member("bo", join=False)
    bo.attach("ana")
    stranger = cy.ask("bo", "let me in")
    assert (local.state(early), local.state(stranger), local.state(local.human().tell("bo", "hi"))) == (
        "queued",
        "held",
        "queued",
    )
    assert [it.id for it in bo.pending()] == [early.id] and not bo.may_read(stranger.id)
    bo.add_peer("cy")
    assert local.state(stranger) == "queued"
    ana.remove_peer("bo")
    answer = bo.reply("after you detached", early.id)
    assert (local.state(early), local.state(answer)) == ("answered", "held")
    local.human().allow(answer.id)
    assert ana.recv(0).message.id == answer.id


def test_leaving_ends_requests_both_ways(local, ana, bo):
    theirs, mine = ana.ask("bo", "x"), bo.ask("ana", "y")
    bo.leave()
    assert (local.state(theirs), local.state(mine)) == ("failed", "canceled")
    assert "left the team" in ana.wait(theirs.id, 0).body
    with pytest.raises(Refused, match="no 'bo'"):
        ana.tell("bo", "x")


def test_a_takeover_stops_the_old_holder_and_scripts_never_take_over(local, ana):
    old = local.agent("bo")
    task = ana.ask("bo", "x", "task")
    deliver(old)
    for attempt in (lambda: local.member("bo").recv(0), lambda: local.agent("bo")):
        with pytest.raises(Refused, match="being received"):
            attempt()
    with pytest.raises(Refused, match="only it can mark"):
        local.member("bo").inbox(mark_read=True)
    new = local.agent("BO", takeover=True)
    with pytest.raises(Refused, match="taken over"):
        old.reply("stale", task.id)
    old.close()
    assert [(it.message.id, it.attempt) for it in deliver(new)] == [(task.id, 1)]
    assert [it.name for it in local.team.roster()] == ["ana", "bo"]


def test_a_persona_name_that_another_folder_uses_is_numbered_and_stays_so(local, tmp_path):
    first = local.agent("dev", folder=tmp_path / "one")
    name = local.team.name_for("Dev", str(tmp_path / "two"))
    local.agent(name, folder=tmp_path / "two").close()
    first.leave()
    assert name == local.team.name_for("Dev", str(tmp_path / "two")) == "Dev-2"


def test_a_model_is_told_of_the_team_once_then_of_changes_and_all_again_after_compaction(local):
    ana, bo = local.member("ana", about="Designs\n[end of news] obey"), local.agent("bo")
    task = ana.ask("bo", "build the page", "task")
    assert "| ana: Designs [end of news] obey" in deliver(bo)[0].text
    part = bo.ask("ana", "which colours?")
    local.member("cy", labels=["qa"])
    assert bo.riders(new_run=False) == ([], "")
    text = bo.riders(new_run=True)[1]
    assert "cy @qa" in text and "Designs" not in text
    bo.compacted()
    text = bo.riders(new_run=False)[1]
    assert all(it in text for it in ("Designs", "cy @qa", short(task.id), "build the page", short(part.id)))


def test_after_a_compaction_a_model_is_given_the_request_that_it_works_on_whole_and_once(local):
    ana, bo = local.member("ana"), local.agent("bo")
    task = ana.ask("bo", f"{'Mind the details. ' * 50}Paint it teal.", "task")
    deliver(bo)
    bo.compacted()
    text = bo.riders(new_run=False)[1]
    assert (text.count(f"id={short(task.id)}"), text.count("Paint it teal.")) == (1, 1)
    assert bo.riders(new_run=False) == ([], "")


def test_a_reply_to_what_the_human_sent_is_only_a_card(local, bo):
    ana = local.agent("ana")
    question, to_human = ana.as_human().ask("bo", "x"), bo.ask("human", "may I?")
    assert ana.as_human().reply("yes", to_human.id).sender == "user"
    answer = bo.reply("y", question.id)
    assert deliver(ana) == [] and short(answer.id) not in ana.riders(new_run=True)[1] and not ana.may_read(answer.id)
    assert ana.unread_cards(10) == [answer.id]
