"""What the parts of the bench share: statistics, made-up text, and stores with a long history."""

import fcntl
import hashlib
import random
import shutil
import time
from itertools import accumulate
from pathlib import Path
from statistics import median

import apsw

from teammates import Member, Team
from teammates.store import database, messages

__all__ = ["big_store", "median", "percentile", "prose", "timed"]

CACHE = Path(__file__).parent.parent / ".tools" / "stores"
_WORDS = ["the", "test", "parser", "build", "review", "api", "port", "fails", *(f"w{n}x" for n in range(20_000))]
_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))
_SEED_MESSAGES = 5_000


def percentile(values, percent):
    return sorted(values)[min(len(values) - 1, int(len(values) * percent / 100))]


def timed(action, times):
    """Milliseconds for each of several calls."""
    found = []
    for _ in range(times):
        start = time.perf_counter()
        action()
        found.append((time.perf_counter() - start) * 1000)
    return found


def prose(size, rng=random):
    """Text whose words are as unevenly frequent as a language's."""
    return " ".join(rng.choices(_WORDS, cum_weights=_WEIGHTS, k=size // 3 + 1))[:size].ljust(size, ".")


def copy_store(folder, target):
    return shutil.copytree(folder, target, ignore=shutil.ignore_patterns("bells"))


def big_store(count, members=50):
    """(home, team) of a cached store in which m0, m1, … have exchanged `count` messages over the last 30 days."""
    schema = b"".join(path.read_bytes() for path in sorted(Path(database.__file__).parent.glob("migrations/*")))
    home = CACHE / f"{count}-{members}-{hashlib.sha256(schema).hexdigest()[:8]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "ready").exists():
            for stale in CACHE.glob(f"{count}-{members}-*"):
                shutil.rmtree(stale)
            _converse(home, min(count, _SEED_MESSAGES), members)
            _multiply(home, count // _SEED_MESSAGES)
            (home / "ready").touch()
    return str(home), "big"


def _converse(home, count, members):
    rng, start = random.Random(1), time.time() - 30 * 86_400
    with Team("big", home, create=True, clock=lambda: start) as team:
        local = [Member(f"m{n}", team, about=prose(80, rng), labels=[f"g{n % 5}"]) for n in range(members)]
        for _ in range(count // 5):
            one, other = rng.sample(local, 2)
            one.tell(other.name, prose(100, rng))
            for kind in ("question", "task"):
                request = one.ask(other.name, prose(rng.choice([60, 100, 400]), rng), kind)
                other.recv(0)
                other.reply(prose(100, rng), request.id)
                one.recv(0)
        for member in local:
            member.close()


def _id_in_copy(id, copy):
    """The ends of the copies' ids are spread as those of real ones are, so that they clash as often."""
    return id and f"{copy:04x}{(int(id[4:], 16) + copy * 0x9E37_79B9_7F4B) % 2**48:012x}"


def _multiply(home, copies):
    """Repeat the real rows under new ids and later times. Sending a million through the engine would take minutes."""
    db = apsw.Connection(str(home / "big" / "team.db"))
    db.create_scalar_function("id_in_copy", _id_in_copy)
    last, last_event = db.execute("SELECT max(number), (SELECT max(number) FROM event) FROM message").get
    for copy in range(1, copies):
        later = copy * 29 * 86_400 / copies
        shifted = {
            **{column: f"id_in_copy({column}, {copy})" for column in ("id", "task", "re", "parent", "reply")},
            **{column: f"{column} + {later}" for column in ("created_at", "at", "since", "seen_at", "ended_at")},
        }
        with db:
            for table, key, top in (
                ("message", "number", last),
                ("offer", "message", last),
                ("event", "number", last_event),
            ):
                columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
                values = ", ".join((shifted | {key: f"{key} + {copy * top}"}).get(it, it) for it in columns)
                db.execute(f"INSERT INTO {table} SELECT {values} FROM {table} WHERE {key} <= {top}")
    db.close()
    with Team("big", home) as team, team.engine as tx:
        tx.db.update(tx.settings, indexed=messages.index(tx.db, tx.settings.indexed))
