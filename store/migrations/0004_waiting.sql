-- A run that waits is "triggered". It takes its exclusive key and its locks when it is admitted.
ALTER TABLE runs ADD COLUMN waiting_for TEXT;
ALTER TABLE runs ADD COLUMN awaited_key TEXT;
ALTER TABLE runs ADD COLUMN locks JSON TEXT NOT NULL DEFAULT '[]';
ALTER TABLE runs ADD COLUMN behind INTEGER;
ALTER TABLE runs ADD COLUMN not_before REAL;
ALTER TABLE runs ADD COLUMN wait_limit REAL;
-- A pipeline or a cycle leaves the places of max_running to its children.
ALTER TABLE runs ADD COLUMN needs_place BOOLEAN NOT NULL DEFAULT 1;
ALTER TABLE runs ADD COLUMN clean_up_time REAL NOT NULL DEFAULT 0;
ALTER TABLE steps ADD COLUMN is_a_clean_up BOOLEAN NOT NULL DEFAULT 0;

ALTER TABLE runs ADD COLUMN attempt INTEGER NOT NULL DEFAULT 1;
ALTER TABLE runs ADD COLUMN retries INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN retry_delay REAL NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN first_attempt INTEGER;
ALTER TABLE runs ADD COLUMN next_attempt INTEGER;

CREATE INDEX runs_admitted ON runs (number)
    WHERE (state IN ('triggered', 'started') OR remains) AND waiting_for IS NULL;
CREATE INDEX runs_behind ON runs (behind) WHERE waiting_for IS NOT NULL;
CREATE INDEX runs_by_awaited_key ON runs (awaited_key, number) WHERE waiting_for IS NOT NULL;
CREATE INDEX runs_by_wait_limit ON runs (coalesce(not_before, triggered_at) + wait_limit)
    WHERE waiting_for IS NOT NULL;

CREATE TABLE locks (
    name TEXT NOT NULL,
    is_held BOOLEAN NOT NULL,
    run INTEGER NOT NULL,
    PRIMARY KEY (name, is_held, run)
) WITHOUT ROWID;
CREATE INDEX locks_by_run ON locks (run);

-- Each run waits behind one other, so an end concerns only the next in line, however long it is.
CREATE TRIGGER runs_make_way AFTER UPDATE OF state, remains ON runs
WHEN NEW.state NOT IN ('triggered', 'started') AND NOT NEW.remains
BEGIN
    DELETE FROM locks WHERE run = NEW.number;
    UPDATE runs SET behind = NULL WHERE behind = NEW.number AND waiting_for IS NOT NULL;
END;
