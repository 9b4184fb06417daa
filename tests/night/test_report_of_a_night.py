"""What `team work` prints at its end."""

from rich.cells import cell_len

from demo.model import call
from rig.night import AGENT, ask_the_human, do_the_item, step_of

CAVEAT = "I could not run the browser tests, so the new page is untested."
TITLES = ["add a --json option to the export", "cache the rates", "在结账页面显示运费和预计送达时间"]


def a_mixed_night(request):
    step = step_of(request)
    if step.item == 4:
        return ask_the_human(request)
    if step.item == 7:
        reason = "The Stripe key is missing from .env, and the client refuses to start without it."
        return "I have replied." if step.taken else call("team_reply", id=step.id, kind="fail", body=reason)
    if step.taken == 1:
        body = "Done. I added the code, with two tests, and all of them pass."
        return call("team_reply", id=step.id, body=f"{body}\n\n{CAVEAT}" if step.item == 14 else body)
    return do_the_item(request)


def test_a_night_of_fifteen_tasks_fits_one_screen_and_only_its_question_is_announced_as_a_need(night_of, model):
    night = night_of(0)
    night.backlog.write_text("".join(f"- Do item {n}: {TITLES[n % 3]}\n" for n in range(1, 16)))
    told = night.machine.root / "told"
    night.env["TEAM_NOTIFY"] = f'echo "$TEAM_NEED" >> {told}'
    model.always(AGENT, a_mixed_night)
    text = night.work("pi:2", status=5).stdout
    lines = text.splitlines()
    assert len(lines) <= 22 and max(map(cell_len, lines)) <= 80, text
    assert [fact for fact in ("Which colour", "Stripe key", "I could not run", "Spent: ") if fact not in text] == []
    assert [number for number in range(1, 16) if f"Do item {number}:" not in text] == [4]
    assert "== Needs you (1) ==" in lines and lines[-1].startswith("Merge: git merge")
    assert CAVEAT in night.machine.run(["team", "report", "--full"]).stdout
    night.until_nothing_runs()
    assert told.read_text().split() == ["asks"]
