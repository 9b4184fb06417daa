"""This module plays a story that begins with a prompt to one agent, and prints the team's mail as it is sent."""

import textwrap

from demo import stories
from demo.errors import stop_at_trouble
from demo.pi import PiRpc
from teammates import Team
from teammates.text.escaping import visible

KINDS_THAT_WAKE_NOBODY = ("note", "update", "fyi")


def play(story, sandbox, folder, pi_command):
    """Play the story in `folder`. `pi_command(name)` gives the words that start that agent's Pi."""
    with Team(story, folder, create=True) as team:
        sandbox.env["TEAM_HOME"] = str(folder)
        sandbox.team("setup", "pi")
        prompt = stories.stage(story, folder)
        cast = {}
        for name in stories.CAST[story]:
            cast[name] = PiRpc(sandbox, [*pi_command(name), "--team-channel", team.name], cwd=folder / name)
        converse(team, cast, prompt)
    for page in folder.glob("*/index.html"):
        print(f"The page: {page}")
    print(f"Their folders and mail: {folder}")


def converse(team, cast, prompt):
    """Give the prompt to the first agent, and print the team's mail until all have come to rest."""
    bell = team.listen()
    for name, pi in cast.items():
        pi.shows(f"[{name}]")  # Pi shows the agent's name once it has joined
    first_name, first_pi = next(iter(cast.items()))
    show(f"you → {first_name}", prompt)
    first_pi.prompt(prompt)
    last_event = 0
    over = False
    while not over:
        bell.sleep(1)  # an agent that dies rings no bell, so look again every second
        bell.drain()
        has_run = any(event["type"] == "agent_settled" for event in first_pi.events)
        over = has_run and is_at_rest(team, cast)
        for event in team.events(last_event):
            last_event = event.number
            report(team, event)
    show(f"{first_name} → you", first_pi.send("get_last_assistant_text")["text"] or "")
    print()
    for pi in cast.values():
        pi.quit()


def is_at_rest(team, cast):
    """Whether all the agents are idle, with no mail on its way that would wake one."""
    last_event = team.last_event()
    for message in team.history():
        states = [receipt.state for name, receipt in message.receipts.items() if name in cast]
        if "queued" in states and message.kind not in KINDS_THAT_WAKE_NOBODY:
            return False
    all_idle = all(team.profile(name).status == "idle" for name in cast)
    # If anything happened meanwhile, the mail and the statuses were not seen at the same moment.
    return all_idle and team.last_event() == last_event


def report(team, event):
    """Print an event that is a message, and stop the story at one that it cannot get past."""
    if event.event in ("send", "reply", "notice"):
        show(f"{event.sender} → {', '.join(event.to)}  {event.kind}  {event.id}", team.show(event.id).body)
    stop_at_trouble(event)


def show(title, text):
    """Print a title, and under it the first twelve lines of the text."""
    body = "\n".join(textwrap.fill(line, 100) for line in visible(text).splitlines()[:12])
    print(f"\n{title}\n{textwrap.indent(body, '    ')}", flush=True)
