"""These commands join machines into one team."""

from teammates.commands.spec import CLI, Arg, Command, Section

_MODES = ("broker", "mesh", "swim")
_LISTEN = Arg("--listen", "where other machines reach this one; else a private address", metavar="HOST:PORT")
_ROUTE = (
    Arg("--url", "the broker; or TEAM_URL"),
    Arg("--seeds", "machines that are on the team already; or TEAM_SEEDS", metavar="HOST:PORT,…"),
    _LISTEN,
    Arg("--creds", "a NATS creds file or nkey seed, for the broker; or TEAM_CREDS", metavar="FILE"),
    Arg("--tls-ca", "the authority of the broker's certificate; or TEAM_TLS_CA", metavar="FILE"),
    Arg("--tls-cert", "a client certificate for the broker; or TEAM_TLS_CERT", metavar="FILE"),
    Arg("--tls-key", "the key of that certificate; or TEAM_TLS_KEY", metavar="FILE"),
)
_NETWORK = (
    Arg("--mode", "how machines reach each other; or TEAM_MODE", choices=_MODES),
    Arg("--token", "the team's secret; or TEAM_TOKEN"),
    *_ROUTE,
)
JOIN_OPTIONS = (Arg("--invite", "from `team invite` on another machine; - reads stdin", metavar="TEXT"), *_NETWORK)

SECTION = Section(
    "Machines",
    (
        Command(
            "net start",
            "Open the team to other machines, and print an invite",
            _NETWORK,
            "team net start --mode mesh",
            secret="invite",
        ),
        Command("net status", "Show the link and the other machines", (), "team net status"),
        Command("net stop", "Stop the link; mail for other machines waits", (), "team net stop"),
        Command(
            "net rotate",
            "Make a new token, which shuts out every machine until it joins again",
            (),
            "team net rotate",
            secret="invite",
        ),
        Command(
            "net remove",
            "Forget a machine, which fails the requests that wait on it",
            (Arg("machine", "its name or id, as in `net status`"),),
            "team net remove old-laptop",
        ),
        Command("invite", "Print what another machine needs to join", (), "team invite", secret="invite"),
        Command(
            "mode",
            "Change how machines reach each other, keeping the token and all mail",
            (Arg("mode", "the new mode", choices=_MODES), *_ROUTE),
            "team mode swim",
            secret="invite",
        ),
        Command(
            "broker",
            "Run a NATS server for the team, with TLS and a login",
            (_LISTEN, Arg("--export", "only write its files, to run it on another machine", metavar="DIR")),
            "team broker --listen 100.64.0.1:4222",
            CLI,
        ),
    ),
)
