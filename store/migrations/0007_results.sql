ALTER TABLE runs ADD COLUMN tells_success BOOLEAN NOT NULL DEFAULT 0;

-- How many entries its verdict has for the chat. It is 0 again once their copies are removed.
ALTER TABLE runs ADD COLUMN shared_files INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_with_copies ON runs (number) WHERE shared_files;
