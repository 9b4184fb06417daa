-- Worktrees, changes and plans; limits, spending and caps.

ALTER TABLE settings ADD has_code INTEGER NOT NULL DEFAULT 0;
ALTER TABLE settings ADD landing INTEGER NOT NULL DEFAULT 0;
ALTER TABLE settings ADD queue TEXT;
ALTER TABLE settings ADD queue_started_at REAL NOT NULL DEFAULT 0;
ALTER TABLE settings ADD notifies INTEGER NOT NULL DEFAULT 0;
ALTER TABLE settings ADD unannounced INTEGER NOT NULL DEFAULT 0;
ALTER TABLE settings ADD notifier_at REAL NOT NULL DEFAULT 0;
ALTER TABLE member ADD worktree INTEGER DEFAULT 0;
ALTER TABLE member ADD holds TEXT;
ALTER TABLE member ADD unready TEXT;
ALTER TABLE member ADD prompted INTEGER DEFAULT 0;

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

CREATE TABLE withheld (id TEXT PRIMARY KEY REFERENCES message (id) ON DELETE CASCADE) WITHOUT ROWID;

CREATE TABLE need (
    key TEXT PRIMARY KEY, message TEXT REFERENCES message (id) ON DELETE CASCADE, announced TEXT, dismissed TEXT
) WITHOUT ROWID;
CREATE INDEX need_message ON need (message) WHERE message IS NOT NULL;

CREATE TABLE unannounced (message INTEGER PRIMARY KEY REFERENCES message (number) ON DELETE CASCADE, at REAL NOT NULL);

CREATE TABLE planned (
    task TEXT PRIMARY KEY, plan TEXT NOT NULL, place INTEGER NOT NULL, text TEXT NOT NULL, heading TEXT NOT NULL,
    needs_worktree INTEGER NOT NULL, state TEXT
);
CREATE INDEX planned_plan ON planned (plan);

CREATE TABLE planned_file (
    task TEXT NOT NULL REFERENCES message (id) ON DELETE CASCADE, file TEXT NOT NULL, under_way INTEGER NOT NULL,
    PRIMARY KEY (task, file)
) WITHOUT ROWID;
CREATE INDEX planned_file_under_way ON planned_file (file) WHERE under_way;

ALTER TABLE settings ADD has_limits INTEGER NOT NULL DEFAULT 0;
ALTER TABLE settings ADD ledger TEXT NOT NULL DEFAULT '';
ALTER TABLE settings ADD tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE settings ADD cost REAL NOT NULL DEFAULT 0;
ALTER TABLE settings ADD token_cap INTEGER;
ALTER TABLE settings ADD cost_cap REAL;
ALTER TABLE settings ADD cap_counter INTEGER NOT NULL DEFAULT 0;
ALTER TABLE settings ADD cap_machine TEXT NOT NULL DEFAULT '';
ALTER TABLE settings ADD capped INTEGER NOT NULL DEFAULT 0;
ALTER TABLE settings ADD cap_alert TEXT;
ALTER TABLE settings ADD owner TEXT NOT NULL DEFAULT '';
ALTER TABLE settings ADD owner_family TEXT NOT NULL DEFAULT '';
ALTER TABLE machine ADD is_ours INTEGER NOT NULL DEFAULT 0;
ALTER TABLE member ADD tokens INTEGER DEFAULT 0;
ALTER TABLE member ADD token_cap INTEGER;
ALTER TABLE member ADD cut_short INTEGER DEFAULT 0;
ALTER TABLE member ADD served TEXT;
ALTER TABLE member ADD known_unpriced INTEGER DEFAULT 0;
ALTER TABLE member ADD doing TEXT;
ALTER TABLE member ADD last_words TEXT;
ALTER TABLE member ADD asks_for TEXT;
ALTER TABLE member ADD private TEXT DEFAULT '';
ALTER TABLE offer ADD dismissed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE offer ADD time_limit REAL;
ALTER TABLE offer ADD worked REAL NOT NULL DEFAULT 0;
ALTER TABLE offer ADD working_since REAL;
ALTER TABLE offer ADD last_words TEXT;

CREATE TABLE member_order (
    id TEXT PRIMARY KEY, machine TEXT NOT NULL REFERENCES machine (id) ON DELETE CASCADE, is_given INTEGER NOT NULL,
    member TEXT NOT NULL, action TEXT NOT NULL, cost REAL, tokens INTEGER, from_now INTEGER NOT NULL,
    step TEXT NOT NULL, since REAL NOT NULL, text TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE spending (
    task TEXT NOT NULL, member TEXT NOT NULL, ledger TEXT NOT NULL, tokens INTEGER NOT NULL, cost REAL NOT NULL,
    untold_since REAL, PRIMARY KEY (task, member, ledger)
) WITHOUT ROWID;
CREATE INDEX spending_untold ON spending (member) WHERE untold_since IS NOT NULL;
CREATE TRIGGER spending_pruned AFTER DELETE ON message BEGIN
    DELETE FROM spending WHERE task = old.id;
END;

UPDATE member SET cost = 0 WHERE cost IS NULL OR cost NOT BETWEEN 0 AND 1e12;
INSERT INTO spending SELECT '', key, store, 0, member.cost, NULL FROM member, settings WHERE member.cost > 0;
UPDATE settings SET ledger = store, cost = (SELECT total(cost) FROM spending);
