"""The examples, played by real Pi processes and judged from the store and from what the model was sent."""

import os
import re
import sys

from demo import stories
from demo.model import Call, Request, Turn, error
from demo.pi import PiRpc, command
from demo.sandbox import ROOT
from demo.shop.parts import Parts
from rig.ids import short
from teammates import Team


def test_three_agents_build_the_forex_page(agents, sandbox, model):
    prompt = stories.stage("forex", sandbox.root)
    stories.forex(model)
    cast = {
        name: agents.start(PiRpc, name, "--team-channel", agents.name, join=False) for name in stories.CAST["forex"]
    }
    for name in cast:
        agents.event("online", name)
    cast["designer"].prompt(prompt)
    cast["designer"].says(stories.LAST_WORDS["forex"])
    for name in cast:
        agents.becomes(name, "idle")

    history = agents.team.history()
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

    # Joins, receipts and the update woke nobody: every call follows the prompt, a tool's result, or work.
    causes = [prompt, *(f"id={short(it.id)}" for it in history if it is not update)]
    for request in (request for name in cast for request in model.requests(name)):
        assert request.fresh[-1].role == "tool" or any(cause in request.news for cause in causes), request.news
    assert update.body in model.wait("designer", page.body).news
    for message in history:
        assert model.requests(message.to[0])[-1].text.count(f"id={short(message.id)}") == 1
    first = model.requests("developer")[0]
    assert "You are a web developer" in first.system
    assert "Reviews code and runs checks" in first.text
    assert "You are a tester" not in first.system + first.text
    assert "tester @qa" in first.tools["team_send"]["description"]


def test_a_part_goes_on_at_once_if_the_answer_has_come_before_the_run_could_end(model):
    stories.forex(model)
    task = Turn("user", f"[team task id=1 from=designer]\n| {stories.SPECIFICATION}")
    asked = [task, Turn("assistant", "", [Call("team_reply", {})]), Turn("tool", "Sent")]
    answer = Turn("user", "[team answer id=2 from=designer]\n| Yes, make it responsive, and mobile first.")
    early, late = (Request("", {"bash": {}}, turns, agent="developer") for turns in ([*asked, answer], asked))
    assert (model.answer(early).calls[0].name, model.answer(late).text) == ("bash", "I am waiting for the designer.")


def demo(sandbox, *args, **env):
    """The demo as scripts/demo starts it, which installs the tools first."""
    env |= {"PYTHONPATH": str(ROOT), "TEAM_ARTIFACTS": str(sandbox.root / "my work"), "PI_OFFLINE": "1"}
    return sandbox.run([sys.executable, "-m", "demo", *args], env=env, timeout=150)


def test_the_default_story_tells_how_each_task_went_and_ends_with_green_tests(sandbox):
    done = demo(sandbox)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.findall(r"^\$ (.*)", done.stdout, re.MULTILINE) == [
        "team work backlog.md",
        "git merge team/shop/main",
        "python3 -B -m unittest",
    ]
    assert re.search(r"(Take 10%|Charge \$5).* COMES BACK: It conflicts in cart.py", done.stdout)
    assert re.search(r"Put commas.* COMES BACK: The check exited with status 1", done.stdout)
    assert re.search(r"Refuse to sell.* cy asks for changes: Please add a test", done.stdout)
    assert (done.stdout.count("LANDS as"), "Ran 7 tests" in done.stdout) == (4, True)
    assert os.listdir(sandbox.home) == []


def test_claude_code_and_codex_can_do_the_shop_s_tasks(sandbox):
    done = demo(sandbox, "--mix")
    assert done.returncode == 0, done.stdout + done.stderr
    assert set(re.findall(r"(\w+) (?:proposes|approves):", done.stdout)) == {"claude", "codex", "pi"}
    assert (done.stdout.count("LANDS as"), "Ran 7 tests" in done.stdout) == (4, True)


def test_the_shop_s_backlog_lands_and_only_tasks_and_reviews_call_the_model(sandbox, model):
    command(sandbox, model, "mine")
    model.always("mine", Parts())
    done = demo(sandbox, "shop", "--model", "mine/m1")
    model.check()
    assert done.returncode == 0, done.stdout + done.stderr
    folder = sandbox.root / "my work/demo-shop"

    def git(*words):
        return sandbox.run(["git", *words], cwd=folder / "shop").stdout.split()

    with Team("shop", folder / "teams") as team:
        history = team.history()
        assert team.breaches() == []
        assert {member.status for member in team.roster() if member.worktree} == {"offline"}
    changes = [it.change for it in history if it.kind == "task"]
    reviews = [it for it in history if it.kind == "review"]
    discount, shipping, commas, stock = changes
    assert (discount.returns + shipping.returns, commas.returns, stock.returns) == (1, 1, 1)
    assert {(it.landed, it.check, it.review) for it in changes} == {(True, "passed", "approved by cy")}
    assert [it.kind for it in history].count("changes") == 1

    assert sorted(git("rev-list", "main", "--min-parents=1")) == sorted(it.commit for it in changes)
    assert git("status", "--porcelain") == []
    code = "import cart, receipt; print(cart.total([1_000]), cart.total([10_000]), receipt.dollars(123_400))"
    assert sandbox.run([sys.executable, "-c", code], cwd=folder / "shop").stdout == "1500 9000 $1,234.00\n"

    # Four tasks, three returns and the reviews each woke a model once. Merging, checking and landing woke none.
    wakes = [request for request in model.log if request.fresh[-1].role != "tool"]
    assert len(wakes) == 4 + 3 + len(reviews)
    assert all(re.search(r"^\[team (task|review) ", request.news, re.MULTILINE) for request in wakes)
    assert len(model.log) == 2 * len(wakes)  # one call to work, and one to reply


def test_a_model_that_fails_stops_the_shop_story_and_its_members(sandbox, model):
    command(sandbox, model, "mine")
    model.always("mine", error(400, "no credit left"))
    done = demo(sandbox, "--model", "mine/m1")
    assert (done.returncode, "no credit left" in done.stderr) == (1, True), done.stdout + done.stderr
    with Team("shop", sandbox.root / "my work/demo-shop/teams") as team:
        assert [member.status for member in team.roster() if member.worktree] == ["offline"] * 3


def test_the_demo_needs_no_key_says_so_and_leaves_the_page(sandbox):
    done = demo(sandbox, "forex")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("Model: scripted")
    assert "developer → designer  clarify" in done.stdout
    assert "pass / good to ship" in done.stdout
    assert f"The page: {sandbox.root}/my work/demo-forex/developer/index.html" in done.stdout
    assert os.listdir(sandbox.home) == []


def test_the_demo_uses_the_model_that_it_is_given_and_says_why_that_failed(sandbox, model):
    command(sandbox, model, "mine")
    before = sorted(sandbox.home.rglob("*"))
    model.script("mine", error(400, "no credit left"))
    done = demo(sandbox, "review", "--model", "mine/m1")
    assert (done.returncode, "no credit left" in done.stderr) == (1, True)
    assert "check.py` fails" in model.requests("mine")[0].news
    assert sorted(sandbox.home.rglob("*")) == before


def test_the_demo_names_a_missing_program_with_no_traceback(sandbox):
    without_git = (
        f"import demo.__main__, os, sys; os.environ['PATH'] = '{sandbox.home}'; sys.exit(demo.__main__.main())"
    )
    env = {"PYTHONPATH": str(ROOT), "TEAM_ARTIFACTS": str(sandbox.root)}
    done = sandbox.run([sys.executable, "-c", without_git], env=env)
    assert done.returncode == 1
    assert done.stderr == "The story has stopped. [Errno 2] No such file or directory: 'git'\n"


def test_the_demo_imports_nothing_of_the_tests(sandbox):
    code = "import demo.__main__, sys; print(*sys.modules)"
    modules = sandbox.run([sys.executable, "-c", code], env={"PYTHONPATH": str(ROOT)}).stdout.split()
    assert "demo.pi" in modules
    assert not {"tests", "rig", "pytest", "PIL"} & set(modules)


def test_a_lead_and_three_reviewers_drain_a_queue(sandbox):
    done = demo(sandbox, "queue")
    assert "These need work: faq.txt, usage.txt." in done.stdout, done.stdout + done.stderr
    with Team("queue", sandbox.root / "my work/demo-queue") as team:
        answers = [it for it in team.history() if it.kind == "answer"]
        assert sorted(it.re for it in answers) == sorted(it.id for it in team.tasks())
        assert (len(answers), {it.sender for it in answers}) == (5, {"ana", "bo", "cy"})
