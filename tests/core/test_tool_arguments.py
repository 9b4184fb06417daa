"""A tool takes its arguments as models and clients really send them, or refuses and does nothing."""

import pytest

from teammates.commands import tools
from teammates.commands.context import Context


def use(member, name, **arguments):
    return tools.call(Context("tool", home=member.team.home, member=member), name, arguments)[:2]


@pytest.fixture
def ana(local):
    return local.agent("ana")


@pytest.fixture
def bo(local):
    return local.agent("bo")


@pytest.mark.parametrize(
    ("globs", "claimed"),
    [
        ('["a.py", "b.py"]', ["a.py", "b.py"]),
        (['["a.py", "b.py"]'], ["a.py", "b.py"]),
        ("{a,b}.py", ["a.py", "b.py"]),
        ("[id]/page.tsx", ["[id]/page.tsx"]),
        (["a, b.py"], ["a, b.py"]),
        ("[]", []),
    ],
)
def test_a_list_is_read_in_any_form_that_has_one_meaning(ana, tmp_path, globs, claimed):
    (tmp_path / ".git").mkdir()
    text, failed = use(ana, "team_claim", globs=globs, release="false")
    assert (failed, sorted(claim.glob for claim in ana.team.claims())) == (False, claimed), text


@pytest.mark.parametrize("globs", ['["a.py", "b.py"', "['a.py']", "a.py, b.py", "a.py\nb.py", '["a.py", {}]', {"a": 1}])
def test_any_other_list_is_refused(ana, globs):
    assert use(ana, "team_claim", globs=globs) == ("Not done. globs must be of the type array.", True)
    assert ana.team.claims() == []


@pytest.mark.parametrize("offset", [6, "6", 6.0])
def test_a_count_may_be_text_or_have_a_point(ana, bo, offset):
    text, failed = use(bo, "team_inbox", id=ana.tell("bo", "first second").id, offset=offset)
    assert (failed, "first" in text, "second" in text) == (False, False, True)


@pytest.mark.parametrize("offset", ["soon", "nan", -1, 1.5, True, 10**400, [1]], ids=lambda value: str(value)[:5])
def test_any_other_count_is_refused(bo, offset):
    assert use(bo, "team_inbox", offset=offset) == ("Not done. offset must be of the type integer.", True)


@pytest.mark.parametrize("to", ["bo,cy", ["bo", "cy"], '["bo", "cy"]'])
def test_recipients_may_be_a_list_and_a_body_stays_as_it_is(ana, bo, cy, to):
    use(ana, "team_send", to=to, kind="note", body='["x"]')
    assert [(message.to, message.body) for message in ana.team.history()] == [(("bo", "cy"), '["x"]')]


def test_what_gemini_adds_to_a_call_is_ignored_but_a_mistaken_name_is_not(ana, bo):
    asked = ana.ask("bo", "Which port?")
    assert "has no text" in use(bo, "team_reply", id=asked.id, text="8080")[0]
    use(bo, "team_reply", id=asked.id, body=8080, wait_for_previous=True)
    assert ana.wait(asked.id, 0).body == "8080"


@pytest.mark.parametrize(("to", "kind"), [("bo", "task"), ("ana, BO", "question"), ("bo", "review_request")])
def test_a_request_to_oneself_is_refused_with_the_names_of_teammates(ana, bo, to, kind):
    refusal = "Not done. You are bo. Do it yourself, or ask a teammate: ana."
    assert use(bo, "team_send", to=to, kind=kind, body="Build the page.") == (refusal, True)
    assert bo.team.history() == []


@pytest.mark.parametrize("form", ["{}", "id={}", " `{}` ", "#{}.", "upper"])
def test_an_id_may_come_with_what_stood_around_it(ana, bo, form):
    asked = ana.ask("bo", "Which port?")
    id = asked.id[-6:].upper() if form == "upper" else form.format(asked.id[-6:])
    use(bo, "team_reply", id=id, body="8080", kind=" Answer")
    assert ana.wait(asked.id, 0).body == "8080"


@pytest.mark.parametrize("name", ["team_send", "team_reply", "team_resolve", "team_search"])
def test_a_call_that_lacks_what_it_needs_changes_nothing(ana, bo, name):
    asked = ana.ask("bo", "Which port?")
    text, _ = use(bo, name)
    assert text.startswith(("Not done.", "No message"))
    assert [message.receipts["bo"].state for message in ana.team.history()] == [asked.receipts["bo"].state]
