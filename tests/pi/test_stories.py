"""The examples, played by real Pi processes and judged from the store and from what the model was sent."""

from rig import stories
from rig.pi import PiRpc


def test_three_agents_build_the_forex_page(crew, sandbox, model):
    prompt = stories.stage("forex", sandbox.root)
    stories.forex(model)
    cast = {name: crew.start(PiRpc, name, "--team-channel", crew.name, join=False) for name in stories.CAST["forex"]}
    for name in cast:
        crew.event("online", name)
    cast["designer"].prompt(prompt)
    for name, runs in {"designer": 4, "developer": 4, "tester": 1}.items():
        cast[name].settled(runs)
        crew.becomes(name, "idle")

    history = crew.team.history()
    assert [(it.kind, it.sender, *it.to) for it in history] == [
        ("task", "designer", "developer"),
        ("clarify", "developer", "designer"),
        ("answer", "designer", "developer"),
        ("update", "developer", "designer"),
        ("review", "developer", "tester"),
        ("answer", "tester", "developer"),
        ("answer", "developer", "designer"),
        ("task", "designer", "developer"),
        ("answer", "developer", "designer"),
    ]
    task, clarify, _, update, review, verdict, page, _, _ = history
    assert (clarify.task, review.parent, review.hops, page.re) == (task.id, task.id, 1, task.id)
    assert {receipt.state for it in history for receipt in it.receipts.values()} == {"answered", "seen"}
    assert verdict.body == "I ran check.py: 4 of 4 checks pass."
    assert (page.where.folder, page.where.branch) == (str(sandbox.root / "developer"), "main")
    assert "font-size: 2rem" in (sandbox.root / "developer/index.html").read_text()

    # Joins, receipts and the update woke nobody: every call is a step of the story.
    assert {name: len(model.requests(name)) for name in cast} == {"designer": 9, "developer": 11, "tester": 3}
    assert update.body in model.wait("designer", page.body).news
    for message in history:
        assert model.requests(message.to[0])[-1].text.count(f"id={message.id}") == 1
    first = model.requests("developer")[0]
    assert "You are a web developer" in first.system
    assert "Reviews code and runs checks" in first.text
    assert "You are a tester" not in first.system + first.text
    assert "tester @qa" in first.tools["team_send"]["description"]
