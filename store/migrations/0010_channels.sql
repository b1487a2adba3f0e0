-- A job's key, or an alarm's, on each notice that is the latest word about it.
ALTER TABLE outbox ADD COLUMN incident TEXT;

-- The channels beside Telegram, so that whoever posts an alert needs no settings.
CREATE TABLE channels (name TEXT PRIMARY KEY);

CREATE TABLE deliveries (
    notice INTEGER NOT NULL REFERENCES outbox ON DELETE CASCADE,
    channel TEXT NOT NULL REFERENCES channels ON DELETE CASCADE,
    state TEXT NOT NULL DEFAULT 'waiting',
    in_doubt BOOLEAN NOT NULL DEFAULT 0,
    error TEXT,
    PRIMARY KEY (notice, channel)
);
CREATE INDEX deliveries_waiting ON deliveries (channel, notice) WHERE state = 'waiting';

-- A channel has carried this incident's alert, and owes its all-clear.
CREATE TABLE open_alerts (
    channel TEXT NOT NULL REFERENCES channels ON DELETE CASCADE,
    incident TEXT NOT NULL,
    PRIMARY KEY (channel, incident)
);
