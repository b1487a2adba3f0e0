-- A job is known by the key that its runs have as streak_key.
CREATE TABLE jobs (
    key TEXT PRIMARY KEY,
    name TEXT NOT NULL COLLATE NOCASE,
    action TEXT NOT NULL,
    kind TEXT NOT NULL,
    recurs BOOLEAN NOT NULL,
    alert_after INTEGER NOT NULL,
    due_at REAL,
    late_at REAL,
    results TEXT NOT NULL,
    is_flapping BOOLEAN NOT NULL,
    failures INTEGER NOT NULL,
    since REAL,
    is_dismissed BOOLEAN NOT NULL,
    completed INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    cancelled INTEGER NOT NULL,
    last_run_id TEXT,
    last_result_run INTEGER,
    last_result_at REAL,
    last_origin TEXT,
    last_reason TEXT,
    last_success_at REAL,
    told TEXT NOT NULL,
    notice INTEGER,
    notice_answers BOOLEAN NOT NULL,
    incident_failures INTEGER NOT NULL,
    incident_since REAL
) WITHOUT ROWID;
CREATE INDEX jobs_by_name ON jobs (name);
CREATE INDEX jobs_by_lateness ON jobs (late_at) WHERE late_at IS NOT NULL;

ALTER TABLE runs ADD COLUMN line TEXT;
CREATE INDEX runs_by_job ON runs (streak_key, number) WHERE streak_key IS NOT NULL;

-- A process of 0.1.0 may still end a run, and knows nothing of jobs. We take our own off this list.
CREATE TABLE uncounted (run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE);
CREATE TRIGGER runs_are_counted AFTER UPDATE OF completed_at ON runs
WHEN OLD.completed_at IS NULL AND NEW.completed_at IS NOT NULL AND NEW.origin != 'import'
BEGIN
    INSERT OR IGNORE INTO uncounted VALUES (NEW.number);
END;

INSERT INTO marks SELECT 'jobs', 'to seed', 'true' WHERE EXISTS (SELECT 1 FROM runs);
