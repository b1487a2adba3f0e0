-- On a hub: its machines, what each last reported, and the requests for them.
CREATE TABLE machines (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    password TEXT NOT NULL,
    sleeps BOOLEAN NOT NULL,
    invitation TEXT,
    invited_until REAL,
    last_seen_at REAL,
    version TEXT,
    is_silent BOOLEAN NOT NULL,
    is_missed BOOLEAN NOT NULL
) WITHOUT ROWID;

CREATE TABLE machine_reports (
    machine TEXT NOT NULL COLLATE NOCASE REFERENCES machines ON DELETE CASCADE,
    part TEXT NOT NULL,
    position INTEGER NOT NULL,
    state TEXT,
    facts JSON TEXT NOT NULL,
    PRIMARY KEY (machine, part, position)
) WITHOUT ROWID;
CREATE INDEX machine_reports_by_state ON machine_reports (part, state);

CREATE TABLE forwarded (
    key TEXT PRIMARY KEY,
    machine TEXT NOT NULL COLLATE NOCASE REFERENCES machines ON DELETE CASCADE,
    wish JSON TEXT NOT NULL,
    only_looks BOOLEAN NOT NULL,
    asked_at REAL NOT NULL,
    asked_tick REAL NOT NULL,
    boot TEXT NOT NULL,
    chat INTEGER,
    topic INTEGER,
    reply_to INTEGER,
    follows BOOLEAN NOT NULL,
    state TEXT NOT NULL,
    claim TEXT,
    answer JSON TEXT
);
CREATE INDEX forwarded_open ON forwarded (asked_at)
    WHERE state IN ('waiting', 'in doubt', 'following');
CREATE INDEX forwarded_by_place ON forwarded (machine, chat, topic);
CREATE INDEX forwarded_by_age ON forwarded (asked_at);

CREATE TABLE rollouts (
    key TEXT PRIMARY KEY,
    wish JSON TEXT NOT NULL,
    targets JSON TEXT NOT NULL,
    began_at REAL NOT NULL,
    chat INTEGER,
    topic INTEGER,
    standings JSON TEXT NOT NULL,
    is_stopped BOOLEAN NOT NULL,
    ended_at REAL
);
CREATE INDEX rollouts_open ON rollouts (began_at) WHERE ended_at IS NULL;

-- On a machine: the hub's requests, each with its outcome.
CREATE TABLE claims (
    key TEXT PRIMARY KEY,
    token TEXT NOT NULL,
    at REAL NOT NULL,
    outcome JSON TEXT,
    run INTEGER
);
CREATE INDEX claims_by_age ON claims (at);
