-- The kinds of a run's cautions, for what shows that run's success and outlives its record.

ALTER TABLE jobs ADD COLUMN last_cautions JSON TEXT NOT NULL DEFAULT '[]';
ALTER TABLE work ADD COLUMN cautions JSON TEXT NOT NULL DEFAULT '[]';
ALTER TABLE work_evidence ADD COLUMN cautions JSON TEXT NOT NULL DEFAULT '[]';
