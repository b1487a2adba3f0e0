-- Times are seconds since the epoch. A tick is a reading of the clock that stops during sleep.

CREATE TABLE runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id TEXT NOT NULL UNIQUE COLLATE NOCASE,
    action TEXT NOT NULL,
    origin TEXT NOT NULL,
    state TEXT NOT NULL
        CHECK (state IN ('triggered', 'started', 'completed', 'failed', 'cancelled')),
    request TEXT UNIQUE,
    chat INTEGER,
    topic INTEGER,
    exclusive_key TEXT,
    streak_key TEXT,
    choices JSON TEXT NOT NULL,
    command TEXT NOT NULL,
    role TEXT,
    target_issue TEXT,
    repo TEXT,
    executor TEXT,
    write_scope TEXT,
    prompt_template TEXT,
    branch TEXT,
    recovery TEXT,
    share_output TEXT NOT NULL,
    timeout_seconds REAL,
    heartbeat_interval_seconds REAL NOT NULL,
    stale_after REAL NOT NULL,
    stop_grace REAL NOT NULL,
    boot TEXT,
    triggered_tick REAL NOT NULL,
    triggered_at REAL NOT NULL,
    started_at REAL,
    heartbeat_at REAL,
    output_at REAL,
    deadline_at REAL,
    completed_at REAL,
    pid INTEGER,
    concerns JSON TEXT NOT NULL,
    cause TEXT,
    exit_code INTEGER,
    failure_reason TEXT,
    artifact TEXT,
    artifact_matched BOOLEAN NOT NULL,
    remains BOOLEAN NOT NULL,
    imported JSON TEXT
);

-- A run is live while it is open, and afterwards until what it left alive has been stopped.
CREATE INDEX runs_live ON runs (number) WHERE state IN ('triggered', 'started') OR remains;
CREATE UNIQUE INDEX runs_exclusive ON runs (exclusive_key)
    WHERE state IN ('triggered', 'started') OR remains;
CREATE INDEX runs_by_end ON runs (completed_at);
CREATE INDEX runs_by_outcome ON runs (state, completed_at, origin);
CREATE INDEX runs_by_action ON runs (action, number);

CREATE TRIGGER runs_final_state_stays BEFORE UPDATE OF state ON runs
WHEN OLD.state NOT IN ('triggered', 'started')
BEGIN
    SELECT RAISE(ABORT, 'a final state never changes');
END;

CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    at REAL NOT NULL,
    kind TEXT NOT NULL,
    detail TEXT
);
CREATE INDEX events_by_run ON events (run);

CREATE TABLE streaks (
    key TEXT PRIMARY KEY,
    failures INTEGER NOT NULL,
    since REAL NOT NULL,
    last_failed_at REAL NOT NULL,
    reason TEXT NOT NULL,
    alerted_run INTEGER NOT NULL,
    alerted_at REAL NOT NULL
);

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    subject TEXT NOT NULL,
    kind TEXT NOT NULL,
    episode TEXT NOT NULL,
    facts JSON TEXT NOT NULL,
    run INTEGER REFERENCES runs ON DELETE CASCADE,
    chat INTEGER,
    topic INTEGER,
    reply_to INTEGER,
    alert BOOLEAN NOT NULL,
    created_at REAL NOT NULL,
    revision INTEGER NOT NULL,
    sent_revision INTEGER NOT NULL,
    in_doubt BOOLEAN NOT NULL,
    sent_chat INTEGER,
    message_id INTEGER,
    UNIQUE (subject, kind, episode)
);
CREATE INDEX outbox_pending ON outbox (id) WHERE sent_revision < revision;
CREATE INDEX outbox_by_run ON outbox (run);
CREATE INDEX outbox_by_age ON outbox (created_at) WHERE run IS NULL;

CREATE TABLE handled_updates (
    bot INTEGER NOT NULL,
    update_id INTEGER NOT NULL,
    at REAL NOT NULL,
    PRIMARY KEY (bot, update_id)
) WITHOUT ROWID;

-- What a one-time button stands for. Using one spends every offer of its batch.
CREATE TABLE offers (
    key TEXT PRIMARY KEY,
    batch TEXT NOT NULL,
    words JSON TEXT NOT NULL,
    approves TEXT,
    made_at REAL NOT NULL,
    spent_by TEXT
);
CREATE INDEX offers_by_batch ON offers (batch);

CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    who TEXT NOT NULL,
    place TEXT NOT NULL,
    asked TEXT NOT NULL,
    outcome TEXT NOT NULL,
    heard BOOLEAN NOT NULL,
    times INTEGER NOT NULL
);
CREATE INDEX audit_by_age ON audit (at);
CREATE UNIQUE INDEX audit_unheard ON audit (who, place, outcome) WHERE NOT heard;

-- Small facts that the service keeps over a restart, such as when a schedule is next due.
CREATE TABLE marks (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    value JSON TEXT NOT NULL,
    PRIMARY KEY (kind, name)
) WITHOUT ROWID;
