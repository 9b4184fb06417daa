"""These are the scripted model's parts in the examples. Only the words are scripted: the commands really run.

An answer may come before its asker has ended the run, so each step is chosen from what the model is shown.
"""

import re
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from demo.model import call, say
from demo.sandbox import ROOT

PAGE = Path(__file__).with_name("data") / "forex.html"
SPECIFICATION = "Build a forex page: dark background, a card for each USD pair, rate to 4 places, change in colour."
LAST_WORDS = {  # of the one who gets the prompt
    "forex": "pass / good to ship",
    "review": "The API sends cents and we printed them as dollars. That is fixed, reviewed and recorded.",
}
CAST = {  # the first of each gets the prompt
    "forex": ["designer", "developer", "tester"],
    "review": ["shop", "api"],
    "queue": ["lead", "ana", "bo", "cy"],
}


def copy_as_repository(example, folder):
    """Copy a folder of examples/, and make the copy a git repository with one commit."""
    shutil.copytree(ROOT / "examples" / example, folder, dirs_exist_ok=True)
    identity = ["-c", f"user.name={folder.name}", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for words in (["init", "-q", "-b", "main"], ["add", "."], [*identity, "commit", "-qnm", "Start"]):
        subprocess.run(["git", *words], cwd=folder, check=True)


def stage(story, folder):
    """Copy an example's folders, each as a git repository. Returns the user's prompt."""
    for name in CAST[story]:
        copy_as_repository(f"{story}/{name}", folder / name)
    return (ROOT / "examples" / story / "prompt.txt").read_text().strip()


def bash(agent, command):
    """The tool call with which Pi runs a command. A story on other harnesses is given a function of its own."""
    return call("bash", command=command)


def attached(request, name):
    """The path of the latest attachment of this name that the model was shown, quoted for a shell."""
    return shlex.quote(re.findall(rf"Attached: (/.*?/{re.escape(name)}) \(", request.text)[-1])


def with_result(body, request):
    """The body, with the last command's output in place of `{}`."""
    return body.format((request.last_result or "").strip())


def reply(body, position=-1, **args):
    """Reply to a message in the conversation, by default the latest. `{}` in the body is the last command's output."""
    return lambda request: call("team_reply", id=request.ids[position], body=with_result(body, request), **args)


class Cue(NamedTuple):
    """A place in a part at which the agent ends its runs, saying `meanwhile`, until it has been shown `words`."""

    words: str
    meanwhile: str = "I have nothing to do."


def part(*steps, end):
    """One agent's part, as a list of tool calls and cues. When it is played out, the agent says `end`.

    The part keeps no state: the number of calls in the conversation says how far the agent has come.
    """

    def play(request):
        calls_to_skip = sum(len(turn.calls) for turn in request.messages)
        for step in steps:
            if isinstance(step, Cue):
                if step.words not in request.text:
                    return step.meanwhile
            elif calls_to_skip:
                calls_to_skip -= 1
            else:
                return step
        return end

    return play


def reply_to(words, body, **args):
    """Reply to the message in which these words were first shown. `{}` in the body is the last command's output."""

    def step(request):
        id = re.findall(r"\[team \w+ id=(\w+)", request.text.partition(words)[0])[-1]
        return call("team_reply", id=id, body=with_result(body, request), **args)

    return step


def forex(model, shell=bash):
    """A designer, a developer and a tester build a page.

    `shell(agent, command)` gives the tool call with which that agent's harness runs a command.
    """
    task = SPECIFICATION
    question = "Should the layout be responsive? Mobile first?"
    answer = "Yes, make it responsive, and mobile first."
    check = "Please check this page."
    built = "The page is built, and the tester has passed it."
    change = "Good. The rates are too small: make them 2rem."
    changed = "The rates are 2rem now."

    def measure(request):
        return shell("designer", f"grep -o 'font-size: [0-9.]*rem' {attached(request, 'index.html')}")

    designer = part(
        call("team_send", to="developer", kind="task", body=task, wait=True),
        Cue(question, "I have given the developer the specification."),
        reply_to(question, answer),
        Cue(built, "I have told the developer to design for phones first."),
        measure,
        call("team_send", to="developer", kind="task", body=change, wait=True),
        Cue(changed, "I have asked for one change."),
        measure,
        end=lambda request: LAST_WORDS["forex"] if "font-size: 2rem" in request.last_result else "It is not changed.",
    )
    developer = part(
        Cue(task),
        reply_to(task, question, kind="clarify"),
        Cue(answer, "I am waiting for the designer."),
        shell("developer", f"cat > index.html <<'PAGE'\n{PAGE.read_text()}PAGE"),
        reply_to(task, "The page is written. It goes to the tester now.", kind="update"),
        call("team_send", to="tester", kind="review", body=check, attach=["index.html"], wait=True),
        Cue("I ran check.py", "I am waiting for the tester."),
        reply_to(task, built, attach=["index.html"]),
        Cue(change, "I have handed in the page."),
        shell("developer", "sed -i.old 's/font-size: 1.2rem/font-size: 2rem/' index.html && rm index.html.old"),
        reply_to(change, changed, attach=["index.html"]),
        end="I have made the change.",
    )
    tester = part(
        Cue(check),
        lambda request: shell("tester", f"python3 check.py {attached(request, 'index.html')}"),
        reply_to(check, "I ran check.py: {}"),
        end="I have reported to the developer.",
    )
    for name, play in zip(CAST["forex"], (designer, developer, tester), strict=True):
        model.always(name, play)


def review(model, shell=bash):
    """The shop's agent asks the API's agent about a fault, mends it, and has the change reviewed."""
    fix = "sed -i.old \"s|'total'\\]|& / 100|\" receipt.py && git diff > fix.diff && python3 check.py"
    question = "A book's receipt says $1999.00. What unit is `total` in?"
    decision = "Amounts cross the API as whole cents; callers format them."
    shop = part(
        shell("shop", "python3 check.py"),
        call("team_send", to="api", kind="question", body=question, wait=True),
        Cue("Cents. orders.py", "I have asked the API's maintainer."),
        shell("shop", fix),
        lambda request: call(
            "team_send", to="api", kind="review", body=f"Please review. {request.last_result}", attach=["fix.diff"]
        ),
        Cue("Approved.", "The fix is out for review."),
        call("team_send", to="api", kind="decision", body=decision),
        end=LAST_WORDS["review"],
    )
    api = part(
        Cue(question),
        shell("api", "grep -n total orders.py"),
        reply_to(question, "Cents. orders.py:{}"),
        Cue("Please review.", "I have answered from the code."),
        lambda request: shell("api", f"grep '^+ ' {attached(request, 'fix.diff')}"),
        reply_to("Please review.", "Approved. This line is right:\n{}"),
        Cue(decision, "I have approved the fix."),
        end="Noted.",
    )
    model.always("shop", shop)
    model.always("api", api)


def queue(model, shell=bash):
    """A lead sends five pages to a pool, and three reviewers share them out."""
    pages = sorted(path.name for path in (ROOT / "examples/queue/lead/drafts").iterdir())
    sends = (
        call("team_send", to="@reviewer", kind="review", any=True, body=f"Is {page} ready?", attach=[f"drafts/{page}"])
        for page in pages
    )

    def lead(request):
        verdicts = dict(re.findall(r"^\| (\S+) (is ready|needs work)", request.text, re.MULTILINE))
        unready = [page for page in pages if verdicts.get(page) == "needs work"]
        if len(verdicts) < len(pages):
            return "I am waiting for reviews."
        return f"These need work: {', '.join(unready)}."

    def reviewer(request):
        page = re.findall(r"Is (\S+) ready", request.text)[-1]
        if "[team review" in request.news:
            return shell(request.agent, f"grep -o 'TODO.*' {attached(request, page)} || echo nothing")
        if request.last_result.startswith("Closed"):
            return "I have reported."
        return reply(f"{page} needs work: {{}}" if "TODO" in request.last_result else f"{page} is ready.")

    model.script("lead", sum(sends, say("")))
    model.always("lead", lead)
    for name in CAST["queue"][1:]:
        model.always(name, reviewer)


SCRIPTS = {"forex": forex, "review": review, "queue": queue}
