ALTER TABLE runs ADD COLUMN parent INTEGER;
ALTER TABLE runs ADD COLUMN details JSON TEXT NOT NULL DEFAULT '{}';
ALTER TABLE runs ADD COLUMN quote TEXT;
ALTER TABLE runs ADD COLUMN quote_withheld BOOLEAN NOT NULL DEFAULT 0;
CREATE INDEX runs_by_parent ON runs (parent) WHERE parent IS NOT NULL;

-- What a run that runs other runs has to do, and how far it has come. A resumed run copies these.
CREATE TABLE steps (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    name TEXT NOT NULL,
    child INTEGER,
    commit_id TEXT,
    PRIMARY KEY (run, position)
) WITHOUT ROWID;
