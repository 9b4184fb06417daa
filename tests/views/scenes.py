"""Teams to look at. They are played through the real engine, on a clock that runs fast."""

import itertools
import random
import time

from teammates import Member, Team
from teammates.api.agent import Agent
from teammates.engine.machines import meeting, moving
from teammates.protocol.rows import MemberRow
from teammates.protocol.team_records import presence_of

# Markup of every kind that a view could mistake for its own.
HOSTILE = (
    "[bold red]x[/] [/nope] [@click=app.quit]go[/] \x1b[2J\x1b]0;owned\x07 </pre></title></svg>"
    '<script>document.title="owned"</script><img src=x onerror="document.title=1"> {{ 7 * 7 }} {team} \u202eabc\n'
    "```\n# Heading\n````\n![p](x.png)"
)


class Scene:
    def __init__(self, home, name, ago=0):
        """A scene that starts `ago` has a clock of its own, so its durations are the same on a slow machine."""
        self.ahead = -ago
        base = itertools.count(time.time(), 0.0001).__next__ if ago else time.time
        self.team = Team(name, home, create=True, clock=lambda: base() + self.ahead)

    def later(self, seconds):
        self.ahead += seconds

    def script(self, name=None, **options):
        return Member(name or "human", self.team, **options)

    def agent(self, name, harness="pi", about="", labels=(), folder="/", everyone_is_peer=True):
        agent = Agent(name, self.team, str(folder))
        options = {"wakes": True, "session": None, "when_busy": None, "takeover": True, "numbered": False}
        agent.take_seat(harness, about=about, labels=labels, everyone_is_peer=everyone_is_peer, **options)
        return agent

    def wake(self, agent, after=2, works=20, tokens=9_000):
        """Start a run on the next delivery, and let it work for a while."""
        self.later(after)
        ids = [id for delivery in agent.take_mail(injects_while_running=True).deliveries for id in delivery.ids]
        agent.run_started(by_human=False)
        agent.mark_seen(ids + agent.riders(new_run=True)[0])
        self.later(works)
        if tokens:
            agent.usage(tokens, tokens * 4e-6)

    def crash(self, agent):
        self.team._bells.remove(agent.bell)
        agent.bell.close()
        self.team.roster()

    def dead_letter(self, asker, name, text):
        self.script(name)
        request = asker.ask(name, text, "task")
        for _ in range(3):
            agent = self.agent(name)
            self.wake(agent, 0, 0, 0)
            self.crash(agent)
        return request


def forex(home):
    """The forex story, and the start of a second round that needs its human."""
    scene = Scene(home, "forex", ago=1270)
    designer = scene.agent("designer", "pi", "UI designer. Specifies the look of a page and signs off the result.")
    developer = scene.agent("developer", "claude", "Web developer. Builds pages in plain HTML, CSS and JavaScript.")
    tester = scene.agent("tester", "codex", "Reviews code and runs checks before sign-off.")

    def step(agent, works, *acts):
        scene.wake(agent, works=works)
        done = [act() for act in acts]
        agent.run_ended()
        return done[-1]

    designer.run_started(by_human=True)
    build = designer.ask("developer", "Build a forex page: dark background, a card for each USD pair.", "task")
    designer.run_ended()
    step(developer, 14, lambda: developer.reply("Should the layout be responsive? Mobile first?", kind="clarify"))
    step(designer, 9, lambda: designer.reply("Yes, make it responsive, and mobile first."))
    step(
        developer,
        262,
        lambda: developer.reply("The page is written. It goes to the tester now.", build.id, "update"),
        lambda: scene.later(6),
        lambda: developer.ask("tester", "Please check this page.", "review"),
    )
    step(tester, 71, lambda: tester.reply("I ran check.py: 6 cards, rates to 4 places, no errors."))
    step(developer, 8, lambda: developer.reply("The page is built, and the tester has passed it.", build.id))
    step(designer, 40, lambda: designer.ask("developer", "Good. The rates are too small: make them 2rem.", "task"))
    step(developer, 33, lambda: developer.reply("The rates are 2rem now."))
    step(designer, 21, lambda: designer.tell("*", "Rates are shown at 2rem, to 4 places.", "decision"))
    step(tester, 2, lambda: None)
    step(developer, 2, lambda: None)
    scene.later(420)
    designer.run_started(by_human=True)
    designer.ask("developer", "Replace the sample rates with a live feed.", "task")
    scene.later(4)
    designer.ask("developer", "Add a 24-hour sparkline to each card.", "task")
    designer.run_ended()
    scene.wake(developer, works=5)
    developer.claim("index.html", "feed/**")
    scene.later(190)
    developer.ask("tester", "Check that the page recovers when the feed drops.", "review")
    scene.wake(tester, works=38)
    tester.blocked("asks for permission to run: npx playwright install")
    scene.later(25)
    developer.ask("human", "The free feed updates once a minute. Is that enough, or shall I use a paid one?")
    developer.run_ended()
    scene.later(95)
    scene.team.roster()  # the developer is now told that the tester is blocked
    return scene


def crowd(home, size=50):
    """A large team with a little of everything, and a second machine."""
    scene, rng = Scene(home, "platform", ago=900), random.Random(7)
    areas = ["api", "web", "数据", "infra", "docs"]
    chores = ["Fix the flaky {} test", "Review the {} migration", "Profile {} start-up", "更新 {} 的文档和示例"]
    lead = scene.agent("lead", about="Plans the work, and hands it out.")
    local = [
        scene.agent(f"{areas[n % 5]}-{n // 5 + 1}", about=f"Works on {areas[n % 5]}.", labels=[areas[n % 5]])
        for n in range(size - 3)
    ]
    scene.dead_letter(lead, "builder", "Rebuild the search index")
    lead.run_started(by_human=True)
    lead.tell("*", "main is frozen until the release is cut.")
    for n, worker in enumerate(local[:32]):
        lead.ask(worker.name, rng.choice(chores).format(areas[n % 5]), "task")
        scene.wake(worker, works=rng.randrange(5, 30), tokens=rng.randrange(5_000, 90_000) * (n % 7 > 0))
        if n % 4 == 0:
            worker.ask(local[32 + n // 4].name, "Which version do we pin?")
            scene.wake(local[32 + n // 4], works=3)
        elif n % 4 == 1:
            worker.reply(
                "Done, and all tests pass." if n % 3 else "The fixture is gone.", kind="answer" if n % 3 else "fail"
            )
        elif n % 8 == 2:
            worker.claim(f"src/{areas[n % 5]}/part{n}/**")
            lead.ask(worker.name, "Then update the changelog.", "task")
        if n % 4 < 2:
            worker.run_ended()
    lead.run_ended()
    local[3].blocked("asks for permission to run: terraform apply")
    local[7].ask("human", "May I drop the legacy_orders table?")
    scene.agent("visitor", everyone_is_peer=False)
    local[6].ask("visitor", "Can you share your benchmark?")
    return scene


def add_machine(scene, name, members):
    """Tell the store of another machine and its members, as the link would."""
    with scene.team.engine as tx:
        meeting.meet(tx, name, "store", name)
        for member in members:
            moving.on_presence(tx, name, presence_of(MemberRow(key=member, name=member, handle=member, status="idle")))
