-- The schema now refuses what must never be. What format 1 could hold against these rules is mended here, or else by
-- engine/mending.py, which runs while settings.mended is false.

ALTER TABLE settings ADD human TEXT NOT NULL DEFAULT '';
ALTER TABLE settings ADD family TEXT NOT NULL DEFAULT '';
ALTER TABLE settings ADD pause_counter INTEGER NOT NULL DEFAULT 0;
ALTER TABLE settings ADD pause_machine TEXT NOT NULL DEFAULT '';
ALTER TABLE settings ADD paused_at REAL NOT NULL DEFAULT 0;
ALTER TABLE settings ADD slept REAL NOT NULL DEFAULT 0;
ALTER TABLE settings ADD boot TEXT NOT NULL DEFAULT '';
ALTER TABLE settings ADD mended INTEGER NOT NULL DEFAULT 1;
-- The pauses and resumes in the log, but for those that only repeated the last.
CREATE TEMP TABLE switch AS SELECT number, at, event FROM (
    SELECT number, at, event, lag(event) OVER (ORDER BY number) AS earlier FROM event WHERE event IN ('pause', 'resume')
) WHERE event IS NOT earlier;
-- If machines disagree on a pause, the one that is paused wins.
UPDATE settings SET human = 'human/' || store, family = machine, pause_counter = paused, pause_machine = machine,
    paused_at = ifnull((SELECT at FROM switch WHERE event = 'pause' ORDER BY number DESC LIMIT 1), 0),
    mended = machine = '' AND NOT EXISTS (SELECT 1 FROM member);

ALTER TABLE member ADD overflowed INTEGER DEFAULT 0;
ALTER TABLE member ADD full INTEGER DEFAULT 0;
ALTER TABLE member ADD stalled_at REAL;
ALTER TABLE member ADD warn_at REAL;
ALTER TABLE member ADD alert TEXT;
ALTER TABLE member ADD last_epoch INTEGER DEFAULT -1;
-- Those who have left keep their rows, for their names in the history. No everyday query walks through them.
CREATE INDEX member_present ON member (gone) WHERE NOT gone;
CREATE INDEX member_changed ON member (changed);
CREATE INDEX member_seated ON member (key) WHERE seat IS NOT NULL;
CREATE INDEX member_warning ON member (warn_at) WHERE warn_at IS NOT NULL;

ALTER TABLE machine ADD family TEXT NOT NULL DEFAULT '';
ALTER TABLE machine ADD held_until REAL;
UPDATE machine SET family = id;

CREATE TABLE new_offer (
    message INTEGER NOT NULL REFERENCES message (number) ON DELETE CASCADE, recipient TEXT NOT NULL,
    offer INTEGER NOT NULL, id TEXT NOT NULL, sender TEXT NOT NULL, kind TEXT NOT NULL, request INTEGER NOT NULL,
    origin TEXT NOT NULL, machine TEXT NOT NULL, named INTEGER NOT NULL, pool TEXT, deadline_at REAL,
    lane TEXT NOT NULL, rank INTEGER NOT NULL, progress TEXT NOT NULL, outcome TEXT, replaced INTEGER NOT NULL,
    attempt INTEGER NOT NULL, position INTEGER, reason TEXT, reply TEXT, awaited_by TEXT, reminded INTEGER NOT NULL,
    updated INTEGER NOT NULL, since REAL NOT NULL, due REAL, seen_at REAL, ended_at REAL, warned INTEGER NOT NULL,
    final INTEGER NOT NULL, untold INTEGER NOT NULL,
    PRIMARY KEY (message, recipient, offer),
    CONSTRAINT "what has an outcome is done" CHECK (outcome IS NULL OR lane = 'done'),
    CONSTRAINT "what is done keeps nobody waiting" CHECK (awaited_by IS NULL OR lane != 'done'),
    CONSTRAINT "only what has ended is replaced" CHECK (NOT replaced OR lane = 'done'),
    CONSTRAINT "an open request has a timer, or waits for another"
        CHECK (NOT request OR due IS NOT NULL OR lane = 'done' OR lane = 'after'),
    CONSTRAINT "a request ends with a reply or a notice for its asker"
        CHECK (NOT request OR outcome IS NULL OR reply IS NOT NULL OR replaced OR origin != '')
) WITHOUT ROWID;
INSERT INTO new_offer SELECT
    message, recipient, offer, id, sender, kind, request, origin, machine, named, pool, deadline_at, lane, rank, progress,
    outcome, replaced, attempt, position, reason, reply, awaited_by, reminded, updated, since,
    iif(request AND outcome IS NULL AND lane != 'after', min(since, ifnull(due, since)), due), seen_at, ended_at, 0, 0, 0
FROM offer WHERE message IN (SELECT number FROM message);
DROP TABLE offer;
ALTER TABLE new_offer RENAME TO offer;
CREATE INDEX offer_lane ON offer (recipient, lane, rank, message);
CREATE INDEX offer_pooled ON offer (recipient, lane) WHERE pool IS NOT NULL;
CREATE INDEX offer_due ON offer (due) WHERE due IS NOT NULL;
CREATE INDEX offer_awaited ON offer (awaited_by) WHERE awaited_by IS NOT NULL;
CREATE INDEX offer_open ON offer (sender) WHERE request AND outcome IS NULL;
CREATE INDEX offer_ended ON offer (ended_at) WHERE request AND outcome IS NOT NULL;
CREATE INDEX offer_unanswered ON offer (outcome, replaced, message) WHERE outcome != 'answered';
CREATE INDEX offer_warned ON offer (recipient) WHERE warned AND lane != 'done';
CREATE INDEX offer_untold ON offer (sender) WHERE untold;
-- A request from a label's queue has one worker at a time.
CREATE UNIQUE INDEX offer_one_worker ON offer (message) WHERE pool IS NOT NULL AND origin = '' AND NOT replaced;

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
CREATE TRIGGER offer_closes_once BEFORE UPDATE OF outcome ON offer WHEN old.outcome IS NOT NULL AND old.origin = '' BEGIN
    SELECT RAISE(ABORT, 'an outcome never changes');
END;
DELETE FROM shelf WHERE count = 0;

-- `message` waits for the request `needs`, which cannot be pruned meanwhile.
CREATE TABLE new_dependency (
    needs TEXT NOT NULL REFERENCES message (id), message TEXT NOT NULL REFERENCES message (id) ON DELETE CASCADE,
    PRIMARY KEY (needs, message)
) WITHOUT ROWID;
INSERT INTO new_dependency SELECT needs, message FROM dependency AS it
WHERE needs IN (SELECT id FROM message)
AND EXISTS (SELECT 1 FROM message JOIN offer ON offer.message = number WHERE message.id = it.message AND lane = 'after');
DROP TABLE dependency;
ALTER TABLE new_dependency RENAME TO dependency;
CREATE INDEX dependency_message ON dependency (message);

-- An answer as it is handed to the requests that waited for it: kept once, however many those are.
CREATE TABLE result (digest TEXT PRIMARY KEY, task TEXT NOT NULL, sender TEXT NOT NULL, place TEXT, body TEXT NOT NULL);
CREATE TABLE handed_on (
    message INTEGER NOT NULL REFERENCES message (number) ON DELETE CASCADE, place INTEGER NOT NULL,
    digest TEXT NOT NULL REFERENCES result (digest), PRIMARY KEY (message, place)
) WITHOUT ROWID;
CREATE INDEX handed_on_digest ON handed_on (digest);
CREATE TRIGGER result_unused AFTER DELETE ON handed_on BEGIN
    DELETE FROM result WHERE digest = old.digest AND NOT EXISTS (SELECT 1 FROM handed_on WHERE digest = old.digest);
END;
CREATE TEMP TABLE copied AS
SELECT number, it.key AS place, it.value, min(message.id || '/' || it.key) OVER (PARTITION BY it.value) AS digest
FROM message, json_each(extras, '$[3]') AS it WHERE extras IS NOT NULL;
INSERT OR IGNORE INTO result SELECT digest, value ->> 0, value ->> 1, value -> 3, value ->> 2 FROM copied;
INSERT INTO handed_on SELECT number, place, digest FROM copied;
DROP TABLE copied;
UPDATE message SET extras = json_remove(extras, '$[3]') WHERE extras IS NOT NULL;

-- The restored or cloned copies of a message's machine that have sent it too, and so hear all that it does.
CREATE TABLE heir (
    message INTEGER NOT NULL REFERENCES message (number) ON DELETE CASCADE,
    machine TEXT NOT NULL REFERENCES machine (id) ON DELETE CASCADE, PRIMARY KEY (message, machine)
) WITHOUT ROWID;

-- Each key that a sender has given, with a digest of what it sent. A row outlives its message, so that a repeat never
-- doubles it. Format 1 kept no digest.
CREATE TABLE sent (
    author TEXT NOT NULL, key TEXT NOT NULL, id TEXT NOT NULL, digest TEXT, created_at REAL NOT NULL,
    PRIMARY KEY (author, key)
) WITHOUT ROWID;
INSERT INTO sent SELECT author, key, id, NULL, created_at FROM message WHERE key IS NOT NULL;
DROP INDEX message_key;

-- The decisions that have been replaced. A row outlives both decisions, so that the old one never returns.
CREATE TABLE retired (id TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT OR IGNORE INTO retired SELECT supersedes FROM message WHERE kind = 'decision' AND supersedes IS NOT NULL;

-- When each sleep of the machine, or pause of the team, ended, and how long it was.
CREATE TABLE lull (ended_at REAL NOT NULL, seconds REAL NOT NULL);
INSERT INTO lull SELECT at, max(0, at - paused_at)
FROM (SELECT *, lag(at) OVER (ORDER BY number) AS paused_at FROM switch)
WHERE event = 'resume' AND paused_at IS NOT NULL ORDER BY number;
DROP TABLE switch;

-- Where the clock went back: the first row after that, in `message` or in `event`. Between two, rows are in order of time.
CREATE TABLE setback (name TEXT NOT NULL, number INTEGER NOT NULL, PRIMARY KEY (name, number)) WITHOUT ROWID;
INSERT INTO setback SELECT 'message', number
FROM (SELECT number, at < lag(at) OVER (ORDER BY number) AS back FROM message) WHERE back;
INSERT INTO setback SELECT 'event', number
FROM (SELECT number, at < lag(at) OVER (ORDER BY number) AS back FROM event) WHERE back;

-- Each record has a tag that depends on all before it. A store that was put back to an earlier time may come to write as
-- many records as it had, but not the same tags.
ALTER TABLE stream ADD written_tag INTEGER NOT NULL DEFAULT 0;
ALTER TABLE stream ADD previous_tag INTEGER NOT NULL DEFAULT 0;
ALTER TABLE stream ADD received_tag INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outbox ADD previous_tag INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outbox ADD tag INTEGER NOT NULL DEFAULT 0;
-- The message whose file or results are put into the record as it leaves, and which cannot be pruned until then.
ALTER TABLE outbox ADD needs TEXT REFERENCES message (id);
CREATE INDEX outbox_needs ON outbox (needs) WHERE needs IS NOT NULL;
UPDATE outbox SET needs = (SELECT id FROM message WHERE id = record ->> '$[1][0]') WHERE lane = 1;
UPDATE outbox SET record = json_insert(
    record, '$[1][#]', (SELECT written FROM stream WHERE (machine, lane) = (outbox.machine, 1))
) WHERE lane = 0 AND record ->> '$[0]' = 'Mail' AND json_array_length(record, '$[1][0][22]') > 0;

-- The chunk that a parked record waits for. For one of format 1 it is unknown, until its machine says that all are sent.
ALTER TABLE parked ADD last_chunk INTEGER;
-- The messages whose files are on their way here, and why they cannot be kept, if so.
CREATE TABLE incoming (id TEXT PRIMARY KEY, machine TEXT NOT NULL, problem TEXT) WITHOUT ROWID;
INSERT OR IGNORE INTO incoming SELECT id, machine, NULL FROM parked WHERE id NOT IN (SELECT id FROM message);
