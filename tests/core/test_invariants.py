"""Each rule of `engine/invariants.py` notices the damage that it is for, and a sound store breaks none."""

import os
import shutil

import apsw
import pytest

from core.histories import inside
from core.local import deliver
from teammates.engine.queries import invariants
from teammates.store import files
from teammates.store.database import statements

DAMAGE = {
    "no_due_time": "UPDATE offer SET due = NULL",
    "due_after_deadline": "UPDATE offer SET deadline_at = due - 1",
    "awaits_what_is_over": "UPDATE offer SET awaited_by = 'someone' WHERE lane = 'done'",
    "claim_never_ends": "UPDATE claim SET due = NULL",
    "ended_but_waiting": "UPDATE offer SET outcome = 'failed' WHERE lane = 'active'",
    "offered_twice": "UPDATE offer SET pool = '@qa' WHERE kind = 'note'",
    "closed_twice": "UPDATE message SET (kind, re, author) = (SELECT kind, re, author FROM message WHERE re NOT NULL)"
    " WHERE kind = 'note'",
    "asker_not_told": "DELETE FROM offer WHERE kind = 'answer'",
    "offer_without_message": "DELETE FROM message WHERE kind = 'note'",
    "offer_without_member": "DELETE FROM member WHERE key = 'cy'",
    "request_without_offer": "DELETE FROM offer WHERE lane = 'active'",
    "dependency_without_message": "DELETE FROM message WHERE kind = 'review'",
    "dependency_left_over": "UPDATE offer SET lane = 'done' WHERE lane = 'after'",
    "reply_is_gone": "DELETE FROM message WHERE kind = 'answer'",
    "machine_is_gone": "UPDATE claim SET machine = 'elsewhere'",
    "record_without_stream": "INSERT INTO outbox (machine, stream_kind, number, record) VALUES ('away', 0, 1, '[]')",
    "mail_for_one_who_left": "UPDATE member SET gone = 1 WHERE key = 'cy'",
    "mail_left_behind": "UPDATE member SET machine = 'elsewhere' WHERE key = 'cy'",
    "seat_without_member": "UPDATE member SET gone = 1 WHERE key = 'bo'",
    "claim_without_holder": "UPDATE claim SET holder = 'nobody'",
    "claim_outlives_request": "UPDATE offer SET lane = 'done' WHERE lane = 'active'",
    "proposal_without_answer": "UPDATE offer SET lane = 'in_review' WHERE lane = 'active'",
    "proposal_without_queue": "UPDATE offer SET lane = 'checking' WHERE lane = 'active'",
    "proposal_without_review": "UPDATE offer SET lane = 'in_review' WHERE lane = 'active'",
    "limit_never_ends": "UPDATE offer SET working_since = 1 WHERE lane = 'active'",
    "spending_without_request": "INSERT INTO spending VALUES ('gone', 'bo', 'here', 1, 1, NULL)",
    "spending_is_wrong": "UPDATE member SET tokens = 5 WHERE key = 'bo'",
    "cap_is_not_kept": "UPDATE settings SET token_cap = 0",
    "lane_size_is_wrong": "UPDATE lane_size SET count = count + 1",
}
REFUSED = {
    **{rule: DAMAGE[rule] for rule in ("no_due_time", "awaits_what_is_over", "ended_but_waiting", "offered_twice")},
    "a needed request goes": "DELETE FROM message WHERE kind = 'task'",
    "an outcome changes": "UPDATE offer SET outcome = 'failed' WHERE outcome = 'answered'",
    "an open offer is replaced": "UPDATE offer SET replaced = 1 WHERE lane = 'active'",
    "an ending has no reply": "UPDATE offer SET outcome = 'failed', lane = 'done' WHERE lane = 'active'",
}


@pytest.fixture
def note(local, ana, cy, tmp_path):
    """A note with a file, in a store that has a little of everything."""
    bo = local.agent("bo")
    bo.reply("yes", ana.ask("bo", "Ready?").id)
    task = ana.ask("bo", "Build it", "task")
    ana.ask("cy", "Check it", "review", after=[task.id])
    deliver(bo)
    bo.claim("src/**")
    (tmp_path / "plan").write_text("the plan")
    return ana.tell("bo,cy", "See this", attach=[tmp_path / "plan"])


def rules(local):
    return [breach.rule for breach in inside.breaches(local.team)]


def damage_unchecked(local, rule):
    inside.sql(local.team, "PRAGMA ignore_check_constraints=ON; PRAGMA foreign_keys=OFF; DROP INDEX offer_one_worker")
    inside.sql(local.team, DAMAGE[rule])


def test_every_rule_has_its_damage():
    assert DAMAGE.keys() == statements("invariants.sql").keys()


@pytest.mark.parametrize("damage", REFUSED)
def test_the_schema_refuses_what_it_can(local, note, damage):
    before = inside.contents(local.team)
    with pytest.raises(apsw.ConstraintError):
        inside.sql(local.team, REFUSED[damage])
    assert inside.contents(local.team) == before


@pytest.mark.parametrize("rule", ["offer_without_message", "dependency_without_message"])
def test_the_rows_that_point_at_a_message_go_with_it(local, note, rule):
    inside.sql(local.team, DAMAGE[rule])
    assert rule not in rules(local)


def test_a_sound_store_breaks_no_rule_and_is_left_as_it_is(local, note):
    before = inside.contents(local.team)
    assert rules(local) == []
    assert inside.contents(local.team) == before


@pytest.mark.parametrize("rule", DAMAGE)
def test_a_rule_notices_its_damage(local, note, rule):
    damage_unchecked(local, rule)
    assert rule in rules(local)


@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 1)])
def test_a_file_that_is_gone_or_shorter_is_a_breach(local, note, damage):
    os.chmod(note.attachments[0].path, 0o600)
    damage(note.attachments[0].path)
    assert [(it.rule, it.id) for it in inside.breaches(local.team)] == [("missing_file", note.id)]


def test_a_file_with_no_message_is_a_breach_once_no_send_can_still_be_copying_it(local, note):
    inside.leave_copy(local.team, note.attachments[0].path)
    with files.sending(local.team.root):
        assert rules(local) == []
    assert rules(local) == ["stray_file"]


def test_the_report_is_bounded(local, ana, bo, note):
    for _ in range(invariants.MOST + 5):
        sent = ana.ask("bo", "More", attach=[note.attachments[0].path])
        shutil.rmtree(os.path.dirname(sent.attachments[0].path))
    damage_unchecked(local, "no_due_time")
    assert rules(local) == ["no_due_time"] * invariants.MOST + ["missing_file"] * invariants.MOST
