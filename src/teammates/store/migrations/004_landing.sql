-- Worktrees, changes and plans.

ALTER TABLE settings ADD has_code INTEGER NOT NULL DEFAULT 0;
ALTER TABLE settings ADD landing INTEGER NOT NULL DEFAULT 0;
ALTER TABLE settings ADD queue TEXT;
ALTER TABLE settings ADD queue_started_at REAL NOT NULL DEFAULT 0;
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
