"""These commands say who is on the team, and how each member takes its mail."""

from teammates.commands.spec import CLI, Arg, Command, Section
from teammates.commands.table.network import JOIN_OPTIONS

_NAME = Arg("name", "a member", completes="member")

SECTION = Section(
    "Members",
    (
        Command(
            "join",
            "Join a team, or change how you are described",
            (
                Arg("--about", "what you do, for teammates to read", metavar="TEXT"),
                Arg("--label", "be reached as @LABEL; may repeat", "list", into="labels", metavar="LABEL"),
                Arg(
                    "--persona",
                    "take name, description and labels from a persona or an agent file",
                    metavar="FILE",
                    completes="file",
                ),
                Arg("--when-busy", "what becomes of requests while you work", choices=("queue", "reject")),
                Arg("--new", "archive the team's data, and start afresh", "flag"),
                Arg("--takeover", "take the name from another machine", "flag"),
                Arg("--worktree", "get a folder of your own in the team's repository", "flag"),
                *JOIN_OPTIONS,
                Arg("--mine", "this machine belongs to the person who made the invite", "flag"),
                Arg("--not-mine", "it belongs to the person here again", "flag"),
            ),
            "team join --team forex --as bo --about 'Runs the tests' --label qa",
            CLI,
        ),
        Command("leave", "Leave the team, which ends your requests", (), "team leave --as bo", CLI),
        Command(
            "remove",
            "Remove a member and its worktree, which stops it and ends its requests",
            (_NAME,),
            "team remove bo",
        ),
        Command("roster", "List the members and what they are doing", (), "team roster"),
        Command("status", "Show who you are, and what waits for you", (), "team status", needs_seat=True),
        Command("ping", "Check that a member is there, waking no model", (_NAME,), "team ping bo"),
        Command(
            "label",
            "Show or change your labels",
            (Arg("labels", "labels to add; or `add`, `remove` or `set`, and then labels", "list", optional=True),),
            "team label add web qa --as bo",
            needs_seat=True,
        ),
        Command(
            "auto",
            "Choose whether requests wake your model, only ride along, or stay in the inbox",
            (Arg("mode", "on, digest or off", optional=True, choices=("on", "digest", "off")),),
            "team auto digest --as bo",
            needs_seat=True,
        ),
        Command("pause", "Stop all deliveries; mail is still accepted", (), "team pause"),
        Command("resume", "Start deliveries again", (), "team resume"),
        Command(
            "budget",
            "Show what has been spent, cap a member or the team, or change the loop brake",
            (
                Arg("wakes", "how often a model may wake one teammate with no word from you", "count", optional=True),
                Arg(
                    "--member",
                    "whom to cap; else yourself, or for the human the team",
                    metavar="NAME",
                    completes="member",
                ),
                Arg("--all", "cap the whole team, on all machines", "flag"),
                Arg("--cost", "the cap in dollars: 5 in all, +5 from now on, or `none`", metavar="AMOUNT"),
                Arg("--tokens", "the cap in tokens: 500k or 5m in all, +5m from now on, or `none`", metavar="COUNT"),
            ),
            "team budget 200 --member bo --cost 5",
        ),
        Command(
            "attach",
            "Pair up with a peer; who comes in this way has no others",
            (
                Arg("peer", "its name, which is reserved if it has not joined", completes="member"),
                Arg("self", "your own name", optional=True, into="me"),
                Arg("--add", "keep your primary peer", "flag"),
            ),
            "team attach bo ana",
        ),
        Command(
            "detach",
            "Drop a peer, and hold its mail from now on",
            (Arg("peer", "needed if you have several", optional=True, completes="member"), Arg("--all", "all", "flag")),
            "team detach bo --as ana",
            needs_seat=True,
            picks=("ambiguous_peer",),
        ),
        Command(
            "peer",
            "Add or remove a peer, or choose the one who gets mail that names nobody",
            (Arg("action", "add, remove or primary", choices=("add", "remove", "primary")), _NAME),
            "team peer primary bo --as ana",
            needs_seat=True,
        ),
        Command("peers", "List your peers", (), "team peers --as ana", needs_seat=True),
        Command("discover", "List everyone who is available, peer or not", (), "team discover"),
        Command(
            "share",
            "Publish the text that ends each of your turns to the whole team",
            (Arg("mode", "on, or off (the default)", choices=("on", "off")),),
            "team share on --as bo",
            needs_seat=True,
        ),
        Command(
            "watch",
            "Show a member's shared text as cards; it is not told",
            (
                Arg("action", "add or remove", optional=True, choices=("add", "remove", "list")),
                _NAME._replace(optional=True),
            ),
            "team watch add bo --as ana",
            needs_seat=True,
        ),
        Command(
            "persona",
            "Write a persona.yaml to fill in, or check the one that is there",
            (Arg("name", "the agent's name; by default, the folder's", optional=True),),
            "team persona designer",
        ),
    ),
)
