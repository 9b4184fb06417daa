"""All that the histories know of the engine's insides and of the store's tables and folder."""

import os
import select
import shutil
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import apsw

from teammates.engine.machines import ordering, owning, removing, streams
from teammates.engine.members import budgets, joining
from teammates.engine.queries import invariants
from teammates.net import exchange
from teammates.protocol import limits
from teammates.protocol.drafts import Draft
from teammates.protocol.kinds import CLOSING
from teammates.protocol.messages import new_id

# Each of these reads the store as it lies, with no transaction, so that looking fires no timer.
QUESTIONS = {
    "last_event": "SELECT max(number) FROM event",
    "messages": "SELECT id, min(at, created_at) FROM message ORDER BY number",
    "outcomes": """SELECT id, recipient, offer, outcome, reply FROM offer
        WHERE request AND origin = '' AND outcome IS NOT NULL""",
    "seen": "SELECT id, recipient FROM offer WHERE progress = 'seen' OR seen_at IS NOT NULL",
    "dropped": "SELECT detail FROM event WHERE event = 'dropped'",
    "members": "SELECT key FROM member WHERE machine = '' AND NOT gone AND NOT reserved",
    "person": "SELECT name FROM member JOIN settings ON key = settings.human WHERE NOT gone",
    "gone": "SELECT key FROM member WHERE gone",
    "epoch": "SELECT epoch, iif(member.machine = '', it.machine, member.machine) FROM member, settings AS it"
    " WHERE key = ?",
    "typed": "SELECT id FROM message WHERE extras ->> 4",
    "orders_to_begin": "SELECT id FROM member_order WHERE NOT is_given AND step IN ('go', 'begun')",
    "orders_obeyed": "SELECT id FROM member_order WHERE NOT is_given AND step IN ('begun', 'done')",
    "machines": "SELECT id, store FROM machine",
    "shared": """SELECT 'pause', paused FROM settings
        UNION ALL SELECT 'caps', json_array(cost_cap, token_cap) FROM settings
        UNION ALL SELECT 'roster', json_array(name, labels, about, iif(member.machine = '', it.machine, member.machine))
            FROM member, settings AS it WHERE NOT gone
        UNION ALL SELECT 'claims', json_array(holder, glob) FROM claim
        UNION ALL SELECT 'decisions', id FROM message WHERE kind = 'decision' AND id NOT IN retired""",
    "busy_with": "SELECT machine FROM outbox UNION SELECT machine FROM parked",
    "not_arrived": "SELECT id, machine FROM offer WHERE progress = 'sent' AND lane != 'done'",
    "open_requests": """SELECT id, kind, recipient, lane FROM offer
        WHERE request AND (lane != 'done' OR (origin = '' AND outcome IS NULL))""",
    # A guest on another machine need never prove that it has read what it fetched.
    "open_mail": """SELECT id, kind, recipient, lane FROM offer
        WHERE lane != 'done' AND (lane, progress) != ('posted', 'delivered')""",
    "unproven": """SELECT id, kind FROM offer
        WHERE recipient = ? AND machine = '' AND (lane != 'done' OR ifnull(outcome, progress) = 'delivered')""",
    "taken_on": "SELECT id FROM offer WHERE request AND machine = '' AND origin != ''",
    "first_notes": """SELECT id, recipient FROM offer JOIN message USING (id)
        WHERE message.kind = 'note' AND priority != 'urgent' AND offer.offer = 1 AND machine = '' ORDER BY number""",
    "closes": f"SELECT re FROM message WHERE id = ? AND kind IN {(*CLOSING, 'notice')}",
    "endings_waiting": f"""SELECT re, recipient FROM offer JOIN message USING (id)
        WHERE lane != 'done' AND machine = '' AND message.kind IN {(*CLOSING, "notice")}""",
    "awaits": "SELECT 1 FROM offer WHERE awaited_by = ?1 || ' ' || ?2 AND lane != 'after'",
    "to_be_reminded": "SELECT id FROM offer WHERE recipient = ? AND lane = 'remind'",
    "to_be_reminded_as": "SELECT id FROM offer WHERE recipient = ? AND lane = 'remind' AND reason = ?",
    # A sub-request that comes after work of others, none of which waits for anything in its turn.
    "awaits_others": """SELECT 1 FROM offer AS it WHERE awaited_by = ?1 || ' ' || ?2 AND lane = 'after' AND NOT EXISTS (
        SELECT 1 FROM dependency JOIN offer AS needed ON needed.id = needs WHERE dependency.message = it.id AND (
            needed.recipient = ?2 OR needed.lane IN ('after', 'away') OR needed.pool IS NOT NULL
            OR EXISTS (SELECT 1 FROM offer WHERE awaited_by = needed.id || ' ' || needed.recipient)
        )
    )""",
}


def rows(team, question, *values):
    return sql(team, QUESTIONS[question], *values)


def column(team, question, *values):
    return [row[0] for row in rows(team, question, *values)]


def sql(team, statement, *values):
    return team.engine.db._connection.execute(statement, values).fetchall()


def contents(team):
    """Every row, apart from the search index, which is brought up to date by whoever searches."""
    tables = sql(team, "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'search%'")
    found = {table: sql(team, f"SELECT * FROM {table}") for (table,) in tables}
    kept = sql(team, "SELECT name FROM pragma_table_info('settings') WHERE name != 'indexed'")
    return found | {"settings": sql(team, f"SELECT {', '.join(name for (name,) in kept)} FROM settings")}


def breaches(team):
    return team.engine.read(invariants.check)


def key_of(member):
    """What the store calls a member. Only a person's key is not their name."""
    if member.name.startswith(("user", "human")):
        return sql(member.team, "SELECT human FROM settings")[0][0]
    return member.name


def draft(now, to, kind, body, re=None):
    """What a bridge hands to `Guests.say`."""
    id = new_id(now)
    return Draft(id, kind, body, to, re, key=id)


# Processes and links


def small_limits():
    """Patches by which small mail splits and queues, and no look waits for the real clock."""
    return [
        patch.multiple(exchange, PIECE_BYTES_MAX=2000, BATCH_BYTES=1000),
        patch.multiple(limits, CHUNK_BYTES=4096, CRASH_CHECK_SECONDS=0),
    ]


def prepare(team, slept):
    team.engine.starts_link = False
    team.engine.slept = slept
    sql(team, "PRAGMA wal_autocheckpoint=0")  # So the log only grows, and a sync is a length of it.


def kill(member):
    """A member's process dies, as its bell shows."""
    if member._me._bell:
        silence(member.team, member._me._bell)


def is_by_human(member):
    return member._by_human


def is_rung(bell):
    return bool(select.select([bell], [], [], 0)[0])


def silence(team, bell):
    Path(team.root, "bells", bell.name).unlink(missing_ok=True)


def register_link(team, machine, bell, family):
    """What a link does as it starts. Returns the store's id."""
    with team.engine as tx:
        streams.switch(tx, True)
        streams.register_link(tx, machine, bell.name, family)
        tx.durable = True
        return tx.settings.store


def forget(team, machine):
    """What `team net remove` does to the store."""
    with team.engine as tx:
        removing.remove(tx, machine)


def set_owner(team, machine, family):
    """What `team join --mine` does to the store; or with no machine, `--not-mine`."""
    with team.engine as tx:
        owning.set_owner(tx, machine, family)
        if machine:
            joining.retire_idle_person(tx)


def give_order(team, name, action, cost):
    with team.engine as tx:
        return ordering.give(tx, name, action, budgets.NewCaps(cost, None, True))


def withdraw_order(team, id):
    with team.engine as tx:
        return ordering.withdraw(tx, id)


# The disk


def is_log(path):
    return path.endswith("team.db-wal")


def log_length(team):
    return os.stat(f"{team.root}/team.db-wal").st_size


def folders(team):
    return sorted(os.listdir(f"{team.root}/files"))


def cut_power(team, synced):
    """Close the store, and leave on its disk only what had been synced."""
    database, log = Path(team.root, "team.db"), Path(team.root, "team.db-wal")
    kept = database.read_bytes(), log.read_bytes()[:synced]
    team.close()
    database.write_bytes(kept[0])
    log.write_bytes(kept[1])


def back_up(team, folder):
    """Copy the store and its files as they are now."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(f"{team.root}/files", folder / "files")
    sql(team, "VACUUM INTO ?", str(folder / "team.db"))
    with closing(apsw.Connection(str(folder / "team.db"))) as copy:
        copy.pragma("journal_mode", "WAL")


def limit_disk(team, full):
    sql(team, f"PRAGMA max_page_count={1 if full else 1 << 30}")  # It is never set below the present size.


def leave_copy(team, file):
    """What is left of a send whose process was killed while it copied its attachment."""
    folder = Path(team.root, "files", new_id(team.now()))
    (folder / "0").mkdir(parents=True)
    shutil.copy(file, folder / "0")
