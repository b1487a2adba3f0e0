-- A wait is counted in ticks, from triggered_tick. not_before only gives a retry's delay.
DROP INDEX runs_by_wait_limit;
CREATE INDEX runs_by_end_of_wait
    ON runs (triggered_tick + coalesce(not_before - triggered_at, 0) + wait_limit)
    WHERE waiting_for IS NOT NULL;

-- A lock that is held during the upgrade was stored as its owner spelt it.
CREATE TEMP TABLE spelt_locks AS SELECT * FROM locks;
DROP TABLE locks;
CREATE TABLE locks (
    name TEXT NOT NULL COLLATE NOCASE,
    is_held BOOLEAN NOT NULL,
    run INTEGER NOT NULL,
    PRIMARY KEY (name, is_held, run) ON CONFLICT IGNORE
) WITHOUT ROWID;
CREATE INDEX locks_by_run ON locks (run);
INSERT INTO locks SELECT name, is_held, run FROM spelt_locks;
DROP TABLE spelt_locks;
