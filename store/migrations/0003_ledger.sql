-- Work that runvigil did not start.

CREATE TABLE work (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE COLLATE NOCASE,
    state TEXT NOT NULL
        CHECK (state IN ('planned', 'active', 'stalled', 'failed', 'completed', 'cancelled')),
    cycle TEXT NOT NULL,
    role TEXT NOT NULL,
    target TEXT NOT NULL,
    session_ref TEXT NOT NULL,
    liveness_method TEXT NOT NULL,
    recovery_plan TEXT NOT NULL,
    public BOOLEAN NOT NULL,
    started_at REAL NOT NULL,
    updated_at REAL NOT NULL,
    checkpoint_at REAL NOT NULL,
    interval REAL NOT NULL,
    boot TEXT,
    tick_zero REAL NOT NULL,
    watches JSON TEXT NOT NULL,
    excused JSON TEXT NOT NULL,
    has_proof BOOLEAN NOT NULL,
    stalls INTEGER NOT NULL,
    stall STALL TEXT,
    promise PROMISE TEXT,
    supervision SUPERVISION TEXT,
    imported JSON TEXT,
    revision INTEGER NOT NULL
);
CREATE INDEX work_open ON work (number) WHERE state IN ('planned', 'active', 'stalled');
CREATE INDEX work_by_age ON work (updated_at);

CREATE TRIGGER work_final_state_stays BEFORE UPDATE OF state ON work
WHEN OLD.state NOT IN ('planned', 'active', 'stalled')
BEGIN
    SELECT RAISE(ABORT, 'a final state never changes');
END;

CREATE TABLE work_events (
    id INTEGER PRIMARY KEY,
    entry INTEGER NOT NULL REFERENCES work ON DELETE CASCADE,
    at REAL NOT NULL,
    kind TEXT NOT NULL,
    note TEXT NOT NULL,
    evidence JSON TEXT NOT NULL
);
CREATE INDEX work_events_by_entry ON work_events (entry);

CREATE TABLE work_evidence (
    id INTEGER PRIMARY KEY,
    entry INTEGER NOT NULL REFERENCES work ON DELETE CASCADE,
    at REAL NOT NULL,
    text TEXT NOT NULL,
    standing TEXT NOT NULL,
    source TEXT NOT NULL,
    mark TEXT NOT NULL,
    counts_as JSON TEXT NOT NULL,
    UNIQUE (entry, source, text)
);

-- What is still to be sent to an agent or to the on_stall action. The operator has the outbox.
CREATE TABLE work_errands (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    entry INTEGER NOT NULL REFERENCES work ON DELETE CASCADE,
    at REAL NOT NULL,
    kind TEXT NOT NULL,
    facts JSON TEXT NOT NULL,
    begun_at REAL
);
CREATE INDEX work_errands_by_entry ON work_errands (entry);
