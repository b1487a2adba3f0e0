-- What was usual for its job when the run was triggered.
ALTER TABLE runs ADD COLUMN usual_seconds REAL;
ALTER TABLE runs ADD COLUMN slow_after REAL;
ALTER TABLE runs ADD COLUMN usual_bytes INTEGER;
ALTER TABLE runs ADD COLUMN proof_bytes INTEGER;

-- An action's own keep removes a folder and leaves the record. A step's folder goes with its parent's.
ALTER TABLE runs ADD COLUMN is_pruned BOOLEAN NOT NULL DEFAULT 0;
CREATE INDEX runs_with_folders ON runs (action, completed_at)
    WHERE NOT is_pruned AND parent IS NULL AND origin != 'import';
