-- A run that waits is "triggered". It takes its exclusive key only when it is admitted.
ALTER TABLE runs ADD COLUMN waiting_for TEXT;
ALTER TABLE runs ADD COLUMN awaited_key TEXT;
-- A pipeline or a cycle leaves the places of max_running to its children.
ALTER TABLE runs ADD COLUMN needs_place BOOLEAN NOT NULL DEFAULT 1;
