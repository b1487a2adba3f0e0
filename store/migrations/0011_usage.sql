-- What a run used, as its keeper measured it.
ALTER TABLE runs ADD COLUMN cpu_seconds REAL;
ALTER TABLE runs ADD COLUMN peak_memory_bytes INTEGER;
