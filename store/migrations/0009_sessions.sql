-- Sessions at the keyboard, whose agents' hooks keep their ledger entries.

ALTER TABLE work ADD COLUMN session KEYBOARDSESSION TEXT;
CREATE INDEX work_by_session ON work (session_ref) WHERE session IS NOT NULL;
