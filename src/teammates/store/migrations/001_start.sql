-- The columns of settings, member, offer, claim and machine are explained in protocol/rows.py.

CREATE TABLE settings (
    store TEXT NOT NULL, machine TEXT NOT NULL DEFAULT '', paused INTEGER NOT NULL DEFAULT 0, wakes INTEGER,
    roster INTEGER NOT NULL DEFAULT 0, indexed INTEGER NOT NULL DEFAULT 0, networked INTEGER NOT NULL DEFAULT 0,
    link TEXT, link_started_at REAL NOT NULL DEFAULT 0, link_ticked_at REAL NOT NULL DEFAULT 0,
    timers_from REAL NOT NULL DEFAULT 0
);
INSERT INTO settings (store) VALUES (lower(hex(randomblob(8))));

CREATE TABLE member (
    key TEXT PRIMARY KEY, name TEXT, handle TEXT, machine TEXT, epoch INTEGER, about TEXT, labels TEXT, human INTEGER,
    guest INTEGER, gone INTEGER, reserved INTEGER, harness TEXT, folder TEXT, wakes INTEGER, changed INTEGER,
    status TEXT, why TEXT, clear INTEGER, status_at REAL, last_seen REAL,
    when_busy TEXT, auto TEXT, open_door INTEGER, added TEXT, removed TEXT, primary_peer TEXT, sharing INTEGER,
    watching TEXT, seat TEXT, session TEXT, run TEXT, ran_at REAL, serving TEXT, stopping INTEGER, blocked TEXT,
    halted INTEGER, resting_until REAL, rests INTEGER, trouble TEXT, cost REAL, cost_cap REAL, told INTEGER
);
CREATE INDEX member_handle ON member (handle);
CREATE INDEX member_resting ON member (resting_until) WHERE resting_until IS NOT NULL;
CREATE INDEX member_clear ON member (status_at) WHERE clear;

-- Every machine that has ever held a name. Mail in that name from any other machine is refused.
CREATE TABLE holder (key TEXT, machine TEXT, PRIMARY KEY (key, machine)) WITHOUT ROWID;

-- Pruning keeps the newest row of message and of event, so that their numbers are never used again.
CREATE TABLE message (
    id TEXT NOT NULL UNIQUE, sender TEXT, recipients TEXT, kind TEXT, thread TEXT, created_at REAL, author TEXT,
    subject TEXT, task TEXT, re TEXT, parent TEXT, priority TEXT, hops INTEGER, seq INTEGER, deadline_at REAL,
    offer INTEGER, supersedes TEXT, by_human INTEGER, late INTEGER, number INTEGER PRIMARY KEY, origin TEXT,
    key TEXT, at REAL, extras TEXT,
    body TEXT  -- last, so that reading another column never walks through a long body
);
-- A send that is repeated with the same key finds the first one.
CREATE UNIQUE INDEX message_key ON message (author, key) WHERE key IS NOT NULL;
CREATE INDEX message_reply ON message (task) WHERE re IS NOT NULL;
CREATE INDEX message_decision ON message (supersedes) WHERE kind = 'decision';
-- `tags` has a word for each party, the kind and the thread, so that a filter need not read every match of a common word.
CREATE VIRTUAL TABLE search USING fts5 (text, tags, content='', contentless_delete=1, tokenize='porter unicode61');

CREATE TABLE thread (author TEXT, thread TEXT, seq INTEGER, PRIMARY KEY (author, thread)) WITHOUT ROWID;

CREATE TABLE offer (
    message INTEGER, recipient TEXT, offer INTEGER, id TEXT, sender TEXT, kind TEXT, request INTEGER, origin TEXT,
    machine TEXT, named INTEGER, pool TEXT, deadline_at REAL, lane TEXT, rank INTEGER, progress TEXT, outcome TEXT,
    replaced INTEGER, attempt INTEGER, position INTEGER, reason TEXT, reply TEXT, awaited_by TEXT, reminded INTEGER,
    updated INTEGER, since REAL, due REAL, seen_at REAL, ended_at REAL,
    PRIMARY KEY (message, recipient, offer)
) WITHOUT ROWID;
CREATE INDEX offer_lane ON offer (recipient, lane, rank, message);
CREATE INDEX offer_pooled ON offer (recipient, lane) WHERE pool IS NOT NULL;
CREATE INDEX offer_due ON offer (due) WHERE due IS NOT NULL;
CREATE INDEX offer_awaited ON offer (awaited_by) WHERE awaited_by IS NOT NULL;
CREATE INDEX offer_open ON offer (sender) WHERE request AND outcome IS NULL;
CREATE INDEX offer_ended ON offer (ended_at) WHERE request AND outcome IS NOT NULL;
CREATE INDEX offer_dead ON offer (message) WHERE outcome = 'dead' AND NOT replaced;

-- The length of every lane, so that nothing has to count a long queue.
CREATE TABLE shelf (recipient TEXT, lane TEXT, rank INTEGER, count INTEGER, PRIMARY KEY (recipient, lane, rank))
WITHOUT ROWID;
CREATE TRIGGER offer_added AFTER INSERT ON offer WHEN new.lane != 'done' BEGIN
    INSERT INTO shelf VALUES (new.recipient, new.lane, new.rank, 1) ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER offer_moved AFTER UPDATE OF lane, rank ON offer BEGIN
    UPDATE shelf SET count = count - 1 WHERE (recipient, lane, rank) = (old.recipient, old.lane, old.rank);
    INSERT INTO shelf SELECT new.recipient, new.lane, new.rank, 1 WHERE new.lane != 'done'
    ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER offer_deleted AFTER DELETE ON offer BEGIN
    UPDATE shelf SET count = count - 1 WHERE (recipient, lane, rank) = (old.recipient, old.lane, old.rank);
END;

-- `message` waits for the request `needs`.
CREATE TABLE dependency (needs TEXT, message TEXT, PRIMARY KEY (needs, message)) WITHOUT ROWID;

-- How often a model has woken a teammate since a human last prompted it.
CREATE TABLE wake (sender TEXT, recipient TEXT, count INTEGER, PRIMARY KEY (sender, recipient)) WITHOUT ROWID;

CREATE TABLE event (number INTEGER PRIMARY KEY, at REAL, event TEXT, member TEXT, id TEXT, detail TEXT);

-- Which bell to ring for what. A topic is a member's key, or `*` for every change.
CREATE TABLE listener (topic TEXT, bell TEXT, PRIMARY KEY (topic, bell)) WITHOUT ROWID;

CREATE TABLE claim (
    id TEXT PRIMARY KEY, holder TEXT, glob TEXT, repository TEXT, task TEXT, created_at REAL, machine TEXT, tree TEXT,
    head TEXT, tail TEXT, due REAL
);
CREATE INDEX claim_head ON claim (head, tail);
CREATE INDEX claim_holder ON claim (holder, task);
CREATE INDEX claim_due ON claim (due) WHERE due IS NOT NULL;

CREATE TABLE machine (id TEXT PRIMARY KEY, store TEXT, name TEXT, reachable INTEGER, changed_at REAL);

-- To and from each machine there are two numbered streams: 0 for mail and control, 1 for the chunks of files.
CREATE TABLE stream (
    machine TEXT, lane INTEGER, written INTEGER NOT NULL DEFAULT 0, received INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (machine, lane)
) WITHOUT ROWID;
CREATE TABLE outbox (machine TEXT, lane INTEGER, number INTEGER, record TEXT);
CREATE UNIQUE INDEX outbox_order ON outbox (machine, lane, number);

-- Records that have arrived but wait for a file, or behind one that does.
CREATE TABLE parked (number INTEGER PRIMARY KEY, machine TEXT, author TEXT, id TEXT, shift REAL, record BLOB);
CREATE INDEX parked_author ON parked (machine, author);
CREATE INDEX parked_id ON parked (id);
