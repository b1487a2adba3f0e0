-- What is wrong, or was until lately. An ended problem goes once every channel is done with it.
CREATE TABLE problems (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    subject TEXT NOT NULL,
    key TEXT NOT NULL DEFAULT '',
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    since REAL NOT NULL,
    reason TEXT,
    run INTEGER,
    run_id TEXT,
    raised_by INTEGER,
    failures INTEGER NOT NULL DEFAULT 0,
    alert_after INTEGER NOT NULL DEFAULT 0,
    insists INTEGER NOT NULL DEFAULT 0,
    is_quiet BOOLEAN NOT NULL DEFAULT 0,
    is_held BOOLEAN NOT NULL DEFAULT 0,
    facts JSON TEXT NOT NULL DEFAULT '{}',
    machine TEXT COLLATE NOCASE,
    ended_at REAL,
    ending TEXT,
    is_set_aside BOOLEAN NOT NULL DEFAULT 0,
    raised_at REAL NOT NULL DEFAULT 0,
    revision INTEGER NOT NULL DEFAULT 1
);
CREATE UNIQUE INDEX problems_open ON problems (subject, key) WHERE ended_at IS NULL;
CREATE INDEX problems_by_kind ON problems (kind) WHERE ended_at IS NULL;

-- What each channel was last told. Telegram, or a machine's hub, is the channel ''.
CREATE TABLE told (
    problem INTEGER NOT NULL REFERENCES problems ON DELETE CASCADE,
    channel TEXT NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,
    insists INTEGER NOT NULL DEFAULT 0,
    at REAL NOT NULL DEFAULT 0,
    said TEXT,
    chat INTEGER,
    message_id INTEGER,
    in_doubt BOOLEAN NOT NULL DEFAULT 0,
    is_done BOOLEAN NOT NULL DEFAULT 0,
    PRIMARY KEY (problem, channel)
) WITHOUT ROWID;

ALTER TABLE jobs ADD COLUMN last_due_at REAL;
ALTER TABLE jobs ADD COLUMN not_run TEXT;
ALTER TABLE jobs ADD COLUMN covered_at REAL NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN usual_bytes INTEGER;
ALTER TABLE jobs ADD COLUMN sizes_from INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs DROP COLUMN told;
ALTER TABLE jobs DROP COLUMN notice_answers;
DROP TABLE open_alerts;

-- Mutes and pauses are both lists of spans.
UPDATE marks SET value = '[[0, null]]' WHERE kind = 'paused' AND value = 'true';
UPDATE marks SET value = json_array(json_array(min(value + 0, strftime('%s') + 0), value + 0))
WHERE kind = 'mute';
