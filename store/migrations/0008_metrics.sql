ALTER TABLE jobs ADD COLUMN last_duration REAL;

-- The counts of cron lines that pruning has forgotten, so that it lowers no total.
CREATE TABLE pruned_lines (
    name TEXT PRIMARY KEY,
    completed INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    cancelled INTEGER NOT NULL
) WITHOUT ROWID;
