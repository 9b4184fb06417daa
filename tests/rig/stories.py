"""The scripted model's part in each of the examples. Only the words are scripted: the commands really run."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

from rig.model import call, say
from rig.sandbox import ROOT

PAGE = Path(__file__).with_name("data") / "forex.html"
CAST = {  # the first of each gets the prompt
    "forex": ["designer", "developer", "tester"],
    "review": ["shop", "api"],
    "queue": ["lead", "ana", "bo", "cy"],
}


def stage(story, folder):
    """Copy an example's folders, each as a git repository. Returns the user's prompt."""
    for name in CAST[story]:
        shutil.copytree(ROOT / "examples" / story / name, folder / name, dirs_exist_ok=True)
        identity = ["-c", f"user.name={name}", "-c", "user.email=", "-c", "commit.gpgsign=false"]
        for words in (["init", "-q", "-b", "main"], ["add", "."], [*identity, "commit", "-qnm", "Start"]):
            subprocess.run(["git", *words], cwd=folder / name, check=True)
    return (ROOT / "examples" / story / "prompt.txt").read_text().strip()


def bash(agent, command):
    return call("bash", command=command)


def attached(request, name):
    return shlex.quote(re.findall(rf"Attached: (/.*?/{re.escape(name)}) \(", request.text)[-1])


def reply(body, position=-1, **args):
    """Reply to a message in the conversation, by default the latest. `{}` in the body is the last command's output."""
    return lambda request: call(
        "team_reply", id=request.ids[position], body=body.format((request.last_result or "").strip()), **args
    )


def forex(model, shell=bash):
    """`shell(agent, command)` gives the tool call with which that agent's harness runs a command."""
    specification = "Build a forex page: dark background, a card for each USD pair, rate to 4 places, change in colour."
    model.script(
        "designer",
        call("team_send", to="developer", kind="task", body=specification),
        "I have given the developer the specification.",
        reply("Yes, make it responsive, and mobile first."),
        "I have told the developer to design for phones first.",
        lambda request: shell("designer", f"grep -o 'font-size: [0-9.]*rem' {attached(request, 'index.html')}"),
        call("team_send", to="developer", kind="task", body="Good. The rates are too small: make them 2rem."),
        "I have asked for one change.",
        lambda request: shell("designer", f"grep -o 'font-size: [0-9.]*rem' {attached(request, 'index.html')}"),
        lambda request: "pass / good to ship" if "font-size: 2rem" in request.last_result else "The change is missing.",
    )
    model.script(
        "developer",
        reply("Should the layout be responsive? Mobile first?", kind="clarify"),
        "I am waiting for the designer.",
        shell("developer", f"cat > index.html <<'PAGE'\n{PAGE.read_text()}PAGE"),
        reply("The page is written. It goes to the tester now.", 0, kind="update"),
        call("team_send", to="tester", kind="review", body="Please check this page.", attach=["index.html"]),
        "I am waiting for the tester.",
        reply("The page is built, and the tester has passed it.", 0, attach=["index.html"]),
        "I have handed in the page.",
        shell("developer", "sed -i.old 's/font-size: 1.2rem/font-size: 2rem/' index.html && rm index.html.old"),
        reply("The rates are 2rem now.", attach=["index.html"]),
        "I have made the change.",
    )
    model.script(
        "tester",
        lambda request: shell("tester", f"python3 check.py {attached(request, 'index.html')}"),
        reply("I ran check.py: {}"),
        "I have reported to the developer.",
    )


def review(model, shell=bash):
    fix = "sed -i.old \"s|'total'\\]|& / 100|\" receipt.py && git diff > fix.diff && python3 check.py"
    model.script(
        "shop",
        shell("shop", "python3 check.py"),
        call("team_send", to="api", kind="question", body="A book's receipt says $1999.00. What unit is `total` in?"),
        "I have asked the API's maintainer.",
        shell("shop", fix),
        lambda request: call(
            "team_send", to="api", kind="review", body=f"Please review. {request.last_result}", attach=["fix.diff"]
        ),
        "The fix is out for review.",
        call("team_send", to="api", kind="decision", body="Amounts cross the API as whole cents; callers format them."),
        "The API sends cents and we printed them as dollars. That is fixed, reviewed and recorded.",
    )
    model.script(
        "api",
        shell("api", "grep -n total orders.py"),
        reply("Cents. orders.py:{}"),
        "I have answered from the code.",
        lambda request: shell("api", f"grep '^+ ' {attached(request, 'fix.diff')}"),
        reply("Approved. This line is right:\n{}"),
        "I have approved the fix.",
        "Noted.",
    )


def queue(model, shell=bash):
    pages = sorted(path.name for path in (ROOT / "examples/queue/lead/drafts").iterdir())
    sends = (
        call("team_send", to="@reviewer", kind="review", any=True, body=f"Is {page} ready?", attach=[f"drafts/{page}"])
        for page in pages
    )

    def lead(request):
        verdicts = dict(re.findall(r"^\| (\S+) (is ready|needs work)", request.text, re.MULTILINE))
        unready = [page for page in pages if verdicts.get(page) == "needs work"]
        return f"These need work: {', '.join(unready)}." if len(verdicts) == len(pages) else "I am waiting for reviews."

    def reviewer(request):
        page = re.findall(r"Is (\S+) ready", request.text)[-1]
        if "[team review" in request.news:
            return shell(request.agent, f"grep -o 'TODO.*' {attached(request, page)} || echo nothing")
        if request.last_result.startswith("Sent"):
            return "I have reported."
        return reply(f"{page} needs work: {{}}" if "TODO" in request.last_result else f"{page} is ready.")

    model.script("lead", sum(sends, say("")))
    model.always("lead", lead)
    for name in CAST["queue"][1:]:
        model.always(name, reviewer)
