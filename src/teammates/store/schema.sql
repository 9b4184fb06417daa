-- The store as it is today. A new store is made from this file; an older one gets here by the files in migrations/,
-- and a test checks that both ways give the same.
-- The columns of settings, member, offer, claim, spending and machine are explained in protocol/rows.py.

-- The team

CREATE TABLE settings (
    store TEXT NOT NULL, machine TEXT NOT NULL DEFAULT '', paused INTEGER NOT NULL DEFAULT 0, wakes INTEGER,
    roster INTEGER NOT NULL DEFAULT 0, indexed INTEGER NOT NULL DEFAULT 0, networked INTEGER NOT NULL DEFAULT 0,
    link TEXT, link_started_at REAL NOT NULL DEFAULT 0, link_ticked_at REAL NOT NULL DEFAULT 0,
    timers_from REAL NOT NULL DEFAULT 0, human TEXT NOT NULL DEFAULT '', family TEXT NOT NULL DEFAULT '',
    pause_counter INTEGER NOT NULL DEFAULT 0, pause_machine TEXT NOT NULL DEFAULT '', paused_at REAL NOT NULL DEFAULT 0,
    slept REAL NOT NULL DEFAULT 0, boot TEXT NOT NULL DEFAULT '', mended INTEGER NOT NULL DEFAULT 1,
    has_code INTEGER NOT NULL DEFAULT 0, landing INTEGER NOT NULL DEFAULT 0, queue TEXT,
    queue_started_at REAL NOT NULL DEFAULT 0,
    notifies INTEGER NOT NULL DEFAULT 0, unannounced INTEGER NOT NULL DEFAULT 0, notifier_at REAL NOT NULL DEFAULT 0,
    has_limits INTEGER NOT NULL DEFAULT 0, ledger TEXT NOT NULL DEFAULT '',
    tokens INTEGER NOT NULL DEFAULT 0, cost REAL NOT NULL DEFAULT 0, token_cap INTEGER, cost_cap REAL,
    cap_counter INTEGER NOT NULL DEFAULT 0, cap_machine TEXT NOT NULL DEFAULT '', capped INTEGER NOT NULL DEFAULT 0,
    cap_alert TEXT, owner TEXT NOT NULL DEFAULT '', owner_family TEXT NOT NULL DEFAULT ''
);
INSERT INTO settings (store) VALUES (lower(hex(randomblob(8))));
UPDATE settings SET human = 'human/' || store, ledger = store;

-- The log. Pruning keeps its newest row, and the newest message, so that their numbers are never used again.
CREATE TABLE event (number INTEGER PRIMARY KEY, at REAL, event TEXT, member TEXT, id TEXT, detail TEXT);

-- Which bell to ring for what. A topic is a member's key, `*` for every change, or `*glimpses`.
CREATE TABLE listener (topic TEXT, bell TEXT, PRIMARY KEY (topic, bell)) WITHOUT ROWID;

-- When each sleep of the machine, or pause of the team, ended, and how long it was.
CREATE TABLE uncounted_time (ended_at REAL NOT NULL, seconds REAL NOT NULL);

-- Where the clock was set back: the first row after that, in `message` or `event`. Between two, rows are in time order.
CREATE TABLE setback (name TEXT NOT NULL, number INTEGER NOT NULL, PRIMARY KEY (name, number)) WITHOUT ROWID;

-- Members

-- Those who have left keep their rows, for their names in the history. No everyday query walks through them.
CREATE TABLE member (
    key TEXT PRIMARY KEY, name TEXT, handle TEXT, machine TEXT, epoch INTEGER, about TEXT, labels TEXT, human INTEGER,
    guest INTEGER, gone INTEGER, reserved INTEGER, harness TEXT, folder TEXT, wakes INTEGER, changed INTEGER,
    status TEXT, why TEXT, available INTEGER, status_at REAL, last_seen REAL,
    when_busy TEXT, auto TEXT, everyone_is_peer INTEGER, added TEXT, removed TEXT, primary_peer TEXT, sharing INTEGER,
    watching TEXT, seat TEXT, session TEXT, run TEXT, ran_at REAL, serving TEXT, stopping INTEGER, blocked TEXT,
    halted INTEGER, backoff_until REAL, failures INTEGER, last_error TEXT, cost REAL, cost_cap REAL,
    roster_told INTEGER, overflowed INTEGER DEFAULT 0, context_full INTEGER DEFAULT 0, stalled_at REAL, warn_at REAL,
    alert TEXT, last_epoch INTEGER DEFAULT -1, worktree INTEGER DEFAULT 0, holds TEXT, unready TEXT,
    prompted INTEGER DEFAULT 0, tokens INTEGER DEFAULT 0, token_cap INTEGER, cut_short INTEGER DEFAULT 0, served TEXT,
    known_unpriced INTEGER DEFAULT 0, doing TEXT, last_words TEXT, asks_for TEXT, private TEXT DEFAULT '',
    refusals INTEGER DEFAULT 0,
    told_cost_cap REAL, told_token_cap INTEGER, run_for TEXT
);
CREATE INDEX member_handle ON member (handle);
CREATE INDEX member_present ON member (gone) WHERE NOT gone;
CREATE INDEX member_changed ON member (changed);
CREATE INDEX member_seated ON member (key) WHERE seat IS NOT NULL;
CREATE INDEX member_available ON member (status_at) WHERE available;
CREATE INDEX member_backoff ON member (backoff_until) WHERE backoff_until IS NOT NULL;
CREATE INDEX member_stalled ON member (stalled_at) WHERE stalled_at IS NOT NULL;
CREATE INDEX member_warning ON member (warn_at) WHERE warn_at IS NOT NULL;

-- Every machine that has ever held a name. Mail in that name from any other machine is refused.
CREATE TABLE holder (key TEXT, machine TEXT, PRIMARY KEY (key, machine)) WITHOUT ROWID;

-- How often a model has woken a teammate since a human last prompted it.
CREATE TABLE wake (sender TEXT, recipient TEXT, count INTEGER, PRIMARY KEY (sender, recipient)) WITHOUT ROWID;

CREATE TABLE claim (
    id TEXT PRIMARY KEY, holder TEXT, glob TEXT, repository TEXT, task TEXT, created_at REAL, machine TEXT, tree TEXT,
    head TEXT, tail TEXT, due REAL
);
CREATE INDEX claim_head ON claim (head, tail);
CREATE INDEX claim_holder ON claim (holder, task);
CREATE INDEX claim_due ON claim (due) WHERE due IS NOT NULL;

-- Messages

CREATE TABLE message (
    id TEXT NOT NULL UNIQUE, sender TEXT, recipients TEXT, kind TEXT, thread TEXT, created_at REAL, author TEXT,
    subject TEXT, task TEXT, re TEXT, parent TEXT, priority TEXT, hops INTEGER, seq INTEGER, deadline_at REAL,
    offer INTEGER, supersedes TEXT, by_human INTEGER, late INTEGER, number INTEGER PRIMARY KEY, origin TEXT,
    key TEXT, at REAL, extras TEXT,
    body TEXT  -- last, so that reading another column never walks through a long body
);
CREATE INDEX message_short_id ON message (substr(id, -6));
CREATE INDEX message_reply ON message (task) WHERE re IS NOT NULL;
CREATE INDEX message_question ON message (parent) WHERE kind = 'question' AND parent IS NOT NULL;
CREATE INDEX message_decision ON message (supersedes) WHERE kind = 'decision';

-- `tags` has a word for each party, the kind and the thread, so that a filter need not read every match of a word.
CREATE VIRTUAL TABLE search USING fts5 (text, tags, content='', contentless_delete=1, tokenize='porter unicode61');

-- The last `seq` of each sender and thread.
CREATE TABLE thread (author TEXT, thread TEXT, seq INTEGER, PRIMARY KEY (author, thread)) WITHOUT ROWID;

-- Each key (`--id`) that a sender has given, with a digest of what it sent. A row outlives its message, so that a
-- repeat never doubles it. Format 1 kept no digest. `files` has each file's name, size and checksum.
CREATE TABLE sent (
    author TEXT NOT NULL, key TEXT NOT NULL, id TEXT NOT NULL, digest TEXT, created_at REAL NOT NULL, files TEXT,
    PRIMARY KEY (author, key)
) WITHOUT ROWID;

-- The decisions that have been replaced, and the requests whose successors have been pruned. A row outlives both
-- messages, so that the old one never returns.
CREATE TABLE retired (id TEXT PRIMARY KEY) WITHOUT ROWID;

-- `message` waits for the request `needs`, which cannot be pruned meanwhile.
CREATE TABLE dependency (
    needs TEXT NOT NULL REFERENCES message (id), message TEXT NOT NULL REFERENCES message (id) ON DELETE CASCADE,
    PRIMARY KEY (needs, message)
) WITHOUT ROWID;
CREATE INDEX dependency_message ON dependency (message);

-- An answer as it is handed to the requests that waited for it: kept once, however many those are.
CREATE TABLE result (digest TEXT PRIMARY KEY, task TEXT NOT NULL, sender TEXT NOT NULL, place TEXT, body TEXT NOT NULL);
CREATE INDEX result_task ON result (task);
CREATE TABLE handed_on (
    message INTEGER NOT NULL REFERENCES message (number) ON DELETE CASCADE, place INTEGER NOT NULL,
    digest TEXT NOT NULL REFERENCES result (digest), PRIMARY KEY (message, place)
) WITHOUT ROWID;
CREATE INDEX handed_on_digest ON handed_on (digest);
CREATE TRIGGER result_unused AFTER DELETE ON handed_on BEGIN
    DELETE FROM result WHERE digest = old.digest AND NOT EXISTS (SELECT 1 FROM handed_on WHERE digest = old.digest);
END;

-- What members have spent, in all and on each request. `member` and `settings` keep the sums of the former.
CREATE TABLE spending (
    task TEXT NOT NULL, member TEXT NOT NULL, ledger TEXT NOT NULL, tokens INTEGER NOT NULL, cost REAL NOT NULL,
    untold_since REAL, PRIMARY KEY (task, member, ledger)
) WITHOUT ROWID;
CREATE INDEX spending_untold ON spending (member) WHERE untold_since IS NOT NULL;
CREATE TRIGGER spending_pruned AFTER DELETE ON message BEGIN
    DELETE FROM spending WHERE task = old.id;
END;

-- Offers

CREATE TABLE offer (
    message INTEGER NOT NULL REFERENCES message (number) ON DELETE CASCADE, recipient TEXT NOT NULL,
    offer INTEGER NOT NULL, id TEXT NOT NULL, sender TEXT NOT NULL, kind TEXT NOT NULL, request INTEGER NOT NULL,
    origin TEXT NOT NULL, machine TEXT NOT NULL, named INTEGER NOT NULL, pool TEXT, deadline_at REAL,
    lane TEXT NOT NULL, rank INTEGER NOT NULL, progress TEXT NOT NULL, outcome TEXT, replaced INTEGER NOT NULL,
    attempt INTEGER NOT NULL, position INTEGER, reason TEXT, reply TEXT, awaited_by TEXT, reminded INTEGER NOT NULL,
    updated INTEGER NOT NULL, since REAL NOT NULL, due REAL, seen_at REAL, ended_at REAL, warned INTEGER NOT NULL,
    final INTEGER NOT NULL, untold INTEGER NOT NULL, dismissed INTEGER NOT NULL DEFAULT 0,
    time_limit REAL, worked REAL NOT NULL DEFAULT 0,
    working_since REAL, last_words TEXT,
    PRIMARY KEY (message, recipient, offer),
    CONSTRAINT "what has an outcome is done" CHECK (outcome IS NULL OR lane = 'done'),
    CONSTRAINT "what is done keeps nobody waiting" CHECK (awaited_by IS NULL OR lane != 'done'),
    CONSTRAINT "only what has ended is replaced" CHECK (NOT replaced OR lane = 'done'),
    CONSTRAINT "an open request has a timer, or waits for another"
        CHECK (NOT request OR due IS NOT NULL OR lane = 'done' OR lane = 'after'),
    CONSTRAINT "a request ends with a reply or a notice for its asker"
        CHECK (NOT request OR outcome IS NULL OR reply IS NOT NULL OR replaced OR origin != '')
) WITHOUT ROWID;
CREATE INDEX offer_lane ON offer (recipient, lane, rank, message);
CREATE INDEX offer_pooled ON offer (recipient, lane) WHERE pool IS NOT NULL;
CREATE INDEX offer_due ON offer (due) WHERE due IS NOT NULL;
CREATE INDEX offer_awaited ON offer (awaited_by) WHERE awaited_by IS NOT NULL;
CREATE INDEX offer_open ON offer (sender) WHERE request AND outcome IS NULL;
CREATE INDEX offer_ended ON offer (ended_at) WHERE request AND outcome IS NOT NULL;
CREATE INDEX offer_unanswered ON offer (outcome, replaced, message) WHERE outcome != 'answered';
CREATE INDEX offer_warned ON offer (recipient) WHERE warned AND lane != 'done';
CREATE INDEX offer_untold ON offer (sender) WHERE untold;
-- A request from a pool has one worker at a time.
CREATE UNIQUE INDEX offer_one_worker ON offer (message) WHERE pool IS NOT NULL AND origin = '' AND NOT replaced;
CREATE TRIGGER offer_closes_once BEFORE UPDATE OF outcome ON offer WHEN old.outcome IS NOT NULL AND old.origin = '' BEGIN
    SELECT RAISE(ABORT, 'an outcome never changes');
END;

-- The length of every lane, so that nothing has to count a long queue.
CREATE TABLE lane_size (recipient TEXT, lane TEXT, rank INTEGER, count INTEGER, PRIMARY KEY (recipient, lane, rank))
WITHOUT ROWID;
CREATE TRIGGER offer_added AFTER INSERT ON offer WHEN new.lane != 'done' BEGIN
    INSERT INTO lane_size VALUES (new.recipient, new.lane, new.rank, 1) ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER offer_moved AFTER UPDATE OF lane, rank ON offer BEGIN
    UPDATE lane_size SET count = count - 1 WHERE (recipient, lane, rank) = (old.recipient, old.lane, old.rank);
    INSERT INTO lane_size SELECT new.recipient, new.lane, new.rank, 1 WHERE new.lane != 'done'
    ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER offer_deleted AFTER DELETE ON offer BEGIN
    UPDATE lane_size SET count = count - 1 WHERE (recipient, lane, rank) = (old.recipient, old.lane, old.rank);
END;

-- Needs

-- The occurrence of a need that `TEAM_NOTIFY` was last run for, and the one that was last dismissed.
CREATE TABLE need (
    key TEXT PRIMARY KEY, message TEXT REFERENCES message (id) ON DELETE CASCADE, announced TEXT, dismissed TEXT
) WITHOUT ROWID;
CREATE INDEX need_message ON need (message) WHERE message IS NOT NULL;

-- The mail to the human that `TEAM_NOTIFY` has yet to be run for.
CREATE TABLE unannounced (message INTEGER PRIMARY KEY REFERENCES message (number) ON DELETE CASCADE, at REAL NOT NULL);

-- The team's code. The columns of repository and change are explained in protocol/repository.py.

CREATE TABLE repository (
    id INTEGER PRIMARY KEY CHECK (id = 1), repo TEXT, tied TEXT, tip TEXT NOT NULL, trouble TEXT, alert TEXT
);

CREATE TABLE change (
    task TEXT PRIMARY KEY REFERENCES message (id) ON DELETE CASCADE, worker TEXT NOT NULL, shown TEXT NOT NULL,
    proposed TEXT, waiting_since REAL NOT NULL, passed TEXT, review TEXT, approved_by TEXT NOT NULL,
    landing INTEGER NOT NULL, cleared INTEGER NOT NULL
);
CREATE INDEX change_review ON change (review) WHERE review IS NOT NULL;
CREATE INDEX change_landing ON change (task) WHERE landing;
CREATE INDEX change_uncleared ON change (task) WHERE NOT cleared;

-- The answers that have only proposed a change, and so have not been sent to their askers.
CREATE TABLE withheld (id TEXT PRIMARY KEY REFERENCES message (id) ON DELETE CASCADE) WITHOUT ROWID;

-- The items that plans have sent. A row outlives its task, so that what has landed is never sent again.
CREATE TABLE planned (
    task TEXT PRIMARY KEY, plan TEXT NOT NULL, place INTEGER NOT NULL, text TEXT NOT NULL, heading TEXT NOT NULL,
    needs_worktree INTEGER NOT NULL, state TEXT
);
CREATE INDEX planned_plan ON planned (plan);

-- The files that those items name. While one task is under way, no other that names its file leaves its pool.
CREATE TABLE planned_file (
    task TEXT NOT NULL REFERENCES message (id) ON DELETE CASCADE, file TEXT NOT NULL, under_way INTEGER NOT NULL,
    PRIMARY KEY (task, file)
) WITHOUT ROWID;
CREATE INDEX planned_file_under_way ON planned_file (file) WHERE under_way;

-- Other machines

CREATE TABLE machine (
    id TEXT PRIMARY KEY, store TEXT, name TEXT, reachable INTEGER, changed_at REAL, family TEXT NOT NULL DEFAULT '',
    catch_up_until REAL, is_ours INTEGER NOT NULL DEFAULT 0
);

-- The last hour's orders, to and from other machines. The columns are explained in protocol/orders.py.
CREATE TABLE member_order (
    id TEXT PRIMARY KEY, machine TEXT NOT NULL REFERENCES machine (id) ON DELETE CASCADE, is_given INTEGER NOT NULL,
    member TEXT NOT NULL, action TEXT NOT NULL, cost REAL, tokens INTEGER, from_now INTEGER NOT NULL,
    step TEXT NOT NULL, since REAL NOT NULL, text TEXT NOT NULL
) WITHOUT ROWID;

-- To and from each machine there are two numbered streams: kind 0 for mail, and kind 1 for the chunks of files.
-- Each record has a tag that depends on all before it. A store that was put back to an earlier time may come to write
-- as many records as it had, but not the same tags.
CREATE TABLE stream (
    machine TEXT, stream_kind INTEGER, written INTEGER NOT NULL DEFAULT 0, received INTEGER NOT NULL DEFAULT 0,
    written_tag INTEGER NOT NULL DEFAULT 0, previous_tag INTEGER NOT NULL DEFAULT 0,
    received_tag INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (machine, stream_kind)
) WITHOUT ROWID;

-- The records that have not been acknowledged. `filled_from` is the message whose file or results are put into the
-- record as it leaves, and which cannot be pruned until then.
CREATE TABLE outbox (
    machine TEXT, stream_kind INTEGER, number INTEGER, record TEXT, previous_tag INTEGER NOT NULL DEFAULT 0,
    tag INTEGER NOT NULL DEFAULT 0, filled_from TEXT REFERENCES message (id)
);
CREATE UNIQUE INDEX outbox_order ON outbox (machine, stream_kind, number);
CREATE INDEX outbox_filled_from ON outbox (filled_from) WHERE filled_from IS NOT NULL;

-- Records that have arrived but wait for a file, or behind one that does. `last_chunk` is the chunk that it waits for;
-- for a record of format 1 that is unknown, until its machine says that all are sent.
CREATE TABLE parked (
    number INTEGER PRIMARY KEY, machine TEXT, author TEXT, id TEXT, shift REAL, record BLOB, last_chunk INTEGER
);
CREATE INDEX parked_author ON parked (machine, author);
CREATE INDEX parked_id ON parked (id);

-- The messages whose files are on their way here, and why they cannot be kept, if so.
CREATE TABLE incoming (id TEXT PRIMARY KEY, machine TEXT NOT NULL, problem TEXT) WITHOUT ROWID;

-- The restored or cloned copies of a message's machine that have sent it too, and so hear all that it does.
CREATE TABLE heir (
    message INTEGER NOT NULL REFERENCES message (number) ON DELETE CASCADE,
    machine TEXT NOT NULL REFERENCES machine (id) ON DELETE CASCADE, PRIMARY KEY (message, machine)
) WITHOUT ROWID;
