-- What is wrong, or was until lately. An ended problem goes once every channel is done with it.
CREATE TABLE problems (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    subject TEXT NOT NULL,
    key TEXT NOT NULL DEFAULT '',
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    since REAL NOT NULL,
    reason TEXT,
    run INTEGER,
    run_id TEXT,
    raised_by INTEGER,
    failures INTEGER NOT NULL DEFAULT 0,
    alert_after INTEGER NOT NULL DEFAULT 0,
    insists INTEGER NOT NULL DEFAULT 0,
    is_quiet BOOLEAN NOT NULL DEFAULT 0,
    is_held BOOLEAN NOT NULL DEFAULT 0,
    facts JSON TEXT NOT NULL DEFAULT '{}',
    machine TEXT COLLATE NOCASE,
    ended_at REAL,
    ending TEXT,
    is_set_aside BOOLEAN NOT NULL DEFAULT 0,
    raised_at REAL NOT NULL DEFAULT 0,
    revision INTEGER NOT NULL DEFAULT 1
);
CREATE UNIQUE INDEX problems_open ON problems (subject, key) WHERE ended_at IS NULL;
CREATE INDEX problems_by_kind ON problems (kind) WHERE ended_at IS NULL;

-- What each channel was last told. Telegram, or a machine's hub, is the channel ''.
CREATE TABLE told (
    problem INTEGER NOT NULL REFERENCES problems ON DELETE CASCADE,
    channel TEXT NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,
    insists INTEGER NOT NULL DEFAULT 0,
    at REAL NOT NULL DEFAULT 0,
    said TEXT,
    chat INTEGER,
    message_id INTEGER,
    in_doubt BOOLEAN NOT NULL DEFAULT 0,
    is_done BOOLEAN NOT NULL DEFAULT 0,
    PRIMARY KEY (problem, channel)
) WITHOUT ROWID;

-- A job loses the columns that said what was told of it, so a process of 0.2.0 can count no run:
-- its transaction fails, and the run is recorded from its folder. `uncounted` is no longer filled.
-- A process of 0.1.0 fails in the same way, for want of `streaks`.
ALTER TABLE streaks RENAME TO old_streaks;
DROP TRIGGER runs_are_counted;
DELETE FROM uncounted;
ALTER TABLE jobs RENAME TO old_jobs;
CREATE TABLE jobs (
    key TEXT PRIMARY KEY, name TEXT NOT NULL COLLATE NOCASE, action TEXT NOT NULL, kind TEXT NOT NULL,
    recurs BOOLEAN NOT NULL, alert_after INTEGER NOT NULL, due_at REAL, late_at REAL,
    results TEXT NOT NULL, is_flapping BOOLEAN NOT NULL, failures INTEGER NOT NULL, since REAL,
    is_dismissed BOOLEAN NOT NULL, completed INTEGER NOT NULL, failed INTEGER NOT NULL,
    cancelled INTEGER NOT NULL, last_run_id TEXT, last_result_run INTEGER, last_result_at REAL,
    last_origin TEXT, last_reason TEXT, last_success_at REAL,
    incident_failures INTEGER NOT NULL, incident_since REAL,
    last_duration REAL, last_due_at REAL, not_run TEXT, covered_at REAL NOT NULL,
    usual_bytes INTEGER, sizes_from INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
INSERT INTO jobs SELECT key, name, action, kind, recurs, alert_after, due_at, late_at, results, is_flapping, failures, since,
    is_dismissed, completed, failed, cancelled, last_run_id, last_result_run, last_result_at, last_origin, last_reason,
    last_success_at, incident_failures, incident_since, last_duration, NULL, NULL, coalesce(last_result_at, 0), NULL, 0 FROM old_jobs;
DROP INDEX jobs_by_name;
DROP INDEX jobs_by_lateness;
CREATE INDEX jobs_by_name ON jobs (name);
CREATE INDEX jobs_by_lateness ON jobs (late_at) WHERE late_at IS NOT NULL;

-- Mutes and pauses are both lists of spans.
UPDATE marks SET value = '[[0, null]]' WHERE kind = 'paused' AND value = 'true';
UPDATE marks SET kind = 'muted', value = json_array(json_array(min(value + 0, strftime('%s') + 0), value + 0)) WHERE kind = 'mute';

-- The rest makes problems of what was wrong, and of the news that some channel still waits for.
-- `notice` is the latest news of each. One that `is_owed` had later news held back, as by a mute.
-- An `ending` that is a sentence sets it aside.
CREATE TEMP TABLE found (subject, key, name, kind, since, reason, run, failures, facts, ending, notice, is_owed);
CREATE TEMP TABLE unsent AS SELECT id AS notice, '' AS channel, in_doubt FROM outbox WHERE NOT sent_revision
    UNION SELECT notice, channel, in_doubt FROM deliveries WHERE state = 'waiting';
CREATE TEMP VIEW notices AS SELECT *, id IN (SELECT notice FROM unsent) AS waits, sent_revision AND sent_chat IS NULL AS was_muted,
    json_extract(facts, '$.since') AS began, coalesce(json_extract(facts, '$.why'), json_extract(facts, '$.cause')) AS why FROM outbox;

-- Jobs that fail or flap, are late, have come right under a mute, or wait for their last word.
-- Python spells a whole second as SQLite does, which makes the keys agree.
INSERT INTO found SELECT key, 'results ' || round(incident_since), name, iif(is_flapping, 'flapping', 'failing'), round(incident_since),
    last_reason, last_result_run, incident_failures, json_object('in_a_row', failures, 'results', results), NULL,
    iif(told = 'ok', NULL, notice), told = 'ok' FROM old_jobs WHERE incident_since AND (failures OR is_flapping)
UNION ALL SELECT key, 'late', name, 'late', coalesce(created_at, late_at, 0), NULL, NULL, 0, json_object('due_at', coalesce(began, due_at, 0)),
    NULL, notice, 0 FROM old_jobs LEFT JOIN notices ON id = notice WHERE told = 'late' AND (last_result_at > created_at) IS NOT 1
UNION ALL SELECT key, '', name, told, coalesce(incident_since, began, 0), iif(incident_failures, last_reason, NULL), last_result_run,
    incident_failures, '{}', 'recovered', notice, 1 FROM old_jobs LEFT JOIN notices ON id = notice
    WHERE told != 'ok' AND NOT (failures OR is_flapping) AND (told != 'late' OR last_result_at > created_at)
UNION ALL SELECT coalesce(incident, streak_key, subject), '', coalesce(line, streak_key, run_id), coalesce(json_extract(facts, '$.was'), 'failing'),
    began, iif(json_extract(facts, '$.failures'), coalesce(json_extract(facts, '$.reason'), last_reason), NULL), run,
    json_extract(facts, '$.failures'), '{}', 'recovered', id, 0
    FROM notices JOIN runs ON number = run LEFT JOIN jobs ON key = incident WHERE notices.kind = 'recovered' AND waits
UNION ALL SELECT coalesce(incident, subject), '', json_extract(facts, '$.name'), 'late', created_at, 'its last run gave no result', NULL, 0,
    json_object('due_at', created_at), 'It has come since.', id, 0 FROM notices WHERE waits AND json_extract(facts, '$.health') = 'ok';
UPDATE jobs SET incident_since = iif(failures OR is_flapping, round(coalesce(incident_since, since)), NULL),
    incident_failures = iif(failures OR is_flapping, max(incident_failures, failures), 0);

-- Due times that had no run. The survey judges one that was skipped for a run that is still going.
INSERT INTO found SELECT coalesce(key, what), 'late', coalesce(name, what), 'late', at, why, NULL, 0, json_object('due_at', at),
    iif(key IS NULL, 'No run of it is on record.', NULL), max(id), was_muted
FROM (SELECT n.id, waits, was_muted, created_at, coalesce(why, 'runvigil was down or held up, or the machine slept') AS why,
        iif(kind = 'missed', key, value) AS what, iif(kind = 'missed', json_extract(value, '$.first'), created_at) AS at
    FROM notices AS n, json_each(facts) WHERE kind = 'missed' OR kind = 'not_started' AND key = 'action')
LEFT JOIN old_jobs ON recurs AND what IN (action, 'exec ' || name)
WHERE iif(key IS NULL, waits, coalesce(last_result_at, 0) < created_at AND told != 'late') GROUP BY 1;
UPDATE jobs SET (due_at, last_due_at) = (SELECT min(created_at), max(created_at) FROM unsent CROSS JOIN outbox ON id = unsent.notice CROSS JOIN runs ON number = run
    WHERE outbox.kind = 'overlapped' AND completed_at IS NULL AND streak_key = key) WHERE kind = 'action';

-- A last success that was small, and a last run whose clean-up has not passed since.
INSERT INTO found SELECT key, 'shrunk', name, 'shrunk', completed_at, printf('%,d B, usually %,d B', proof_bytes, runs.usual_bytes), number, 0,
    json_object('bytes', proof_bytes), NULL, id, was_muted
FROM jobs JOIN runs ON number = (SELECT max(number) FROM runs WHERE streak_key = key AND state = 'completed')
LEFT JOIN notices ON id = (SELECT max(id) FROM outbox JOIN runs ON number = run WHERE outbox.kind = 'shrank' AND streak_key = key)
WHERE proof_bytes AND 3 * proof_bytes < runs.usual_bytes;
UPDATE jobs SET usual_bytes = (SELECT runs.usual_bytes FROM found JOIN runs ON number = run WHERE subject = jobs.key AND found.kind = 'shrunk');
INSERT INTO found SELECT key, 'clean-up ' || steps.name || coalesce((SELECT ' ' || group_concat(value, ' ') FROM json_each(coalesce(step.choices, whole.choices))), ''),
    old_jobs.name, 'clean-up', whole.completed_at, steps.name || iif(step.state = 'failed', ' failed',
        iif(step.started_at, ' did not finish', ' did not run')), whole.number, 0,
    json_object('action', steps.name, 'choices', json(coalesce(step.choices, whole.choices))), NULL, coalesce(id, iif(told = 'ok', NULL, notice)),
    id IS NULL AND told = 'ok'
FROM old_jobs JOIN runs AS whole ON whole.number = (SELECT max(number) FROM runs WHERE streak_key = key AND completed_at)
JOIN steps ON steps.run = whole.number AND is_a_clean_up LEFT JOIN runs AS step ON step.number = child
LEFT JOIN outbox ON id = (SELECT max(id) FROM outbox WHERE kind = 'failure' AND run IN (whole.number, child))
WHERE EXISTS (SELECT child FROM steps WHERE run = whole.number AND child) AND step.state IS NOT 'completed' AND NOT EXISTS
    (SELECT 1 FROM runs WHERE action = steps.name AND number > whole.number AND state = 'completed'
        AND choices = coalesce(step.choices, choices)) GROUP BY 1, 2;

-- Warnings of open runs, as those of their outermost parents.
WITH RECURSIVE warned (n, top) AS (SELECT id, run FROM notices JOIN runs ON number = run WHERE kind = 'output_lost' AND waits OR completed_at IS NULL
        AND kind IN ('quiet', 'spoke', 'slow', 'deadline', 'limit', 'output_lost')
        AND iif(kind = 'spoke', waits AND concerns = '[]', instr(concerns, kind || ':') OR kind = 'limit' AND json_extract(details, '$.limit.retry_at'))
    UNION SELECT n, parent FROM warned JOIN runs ON number = top)
INSERT INTO found SELECT coalesce(streak_key, iif(action = 'exec', 'run:' || number, action)), iif(kind = 'output_lost', 'transcript', 'stuck'),
    coalesce(line, iif(action = 'exec', run_id, streak_key), run_id), iif(kind = 'output_lost', 'fault', 'stuck'), created_at,
    iif(kind = 'output_lost', 'could not write its transcript: ' || episode, 'is ' || kind), run, 0,
    json_object('why', kind, 'uses_cpu', episode LIKE '% busy'), iif(kind = 'spoke', 'has output again', NULL), max(id), was_muted
FROM warned JOIN notices ON id = n JOIN runs ON number = top WHERE parent IS NULL GROUP BY 1, 2;

-- Stalled entries and silent machines.
INSERT INTO found SELECT '!work ' || number, '', work.id, 'stalled', coalesce(created_at, updated_at),
    CASE coalesce(why, json_extract(stall, '$.cause')) WHEN 'checkpoint' THEN 'no checked evidence by its checkpoint'
        WHEN 'gone' THEN 'its worker is gone' ELSE 'reported as stalled' END,
    NULL, 0, json_patch(coalesce(facts, stall, '{}'), json_object('entry', number, 'checkpoint_at', checkpoint_at,
        'is_derived', json('true'), 'is_no_good_news', state IN ('planned', 'failed', 'cancelled'))),
    iif(state = 'stalled', NULL, 'is now ' || state), notices.id, 0
FROM work LEFT JOIN notices ON subject = 'work:' || number AND kind = 'work_stalled' AND episode = stalls WHERE state = 'stalled' OR waits
UNION ALL SELECT '!machine ' || name, '', name, 'silent', coalesce(iif(is_silent, last_seen_at, NULL), min(created_at), 0), 'silent', NULL, 0,
    '{"casts_doubt": true, "is_derived": true}',
    iif(is_missed, NULL, 'is back'), max(id), 0
FROM machines LEFT JOIN notices ON subject = 'machines' AND instr(facts, json_quote(name)) AND (is_missed OR waits)
    WHERE NOT sleeps AND (is_missed OR waits) GROUP BY name;

-- Faults of runvigil itself. A machine's are shown as it worded them, until its next hello.
WITH faults (part, since, reason, failures, facts, ending, notice) AS (
    SELECT name, json_extract(value, '$.since'), json_extract(value, '$.why'), iif(id, 3, min(json_extract(value, '$.failures'), 3)),
        iif(id, '{"is_minor": true, "headline": "Commands are not reaching runvigil"}', '{"is_minor": true}'), NULL, id
    FROM marks LEFT JOIN outbox ON subject = name AND outbox.kind = 'deaf' AND created_at >= json_extract(value, '$.since') WHERE marks.kind = 'fault'
    UNION ALL SELECT 'the port for metrics', coalesce(created_at, strftime('%s') + 0), json_extract(value, '$.cause'), 0,
        json_object('is_minor', 1, 'headline', 'Metrics are not served, and all else goes on', 'advice', json_extract(value, '$.remedy')), NULL, id
    FROM marks LEFT JOIN outbox ON id = (SELECT max(id) FROM outbox WHERE subject = 'metrics') WHERE name = 'metrics trouble'
    UNION ALL SELECT 'the settings file', created_at, json_extract(facts, '$.problem'), 0, '{"headline": "The settings were not reloaded"}', NULL, id
    FROM outbox WHERE kind = 'settings_broken' AND id = (SELECT max(id) FROM outbox WHERE subject = 'settings')
    UNION ALL SELECT CASE kind WHEN 'outage' THEN 'delivery' WHEN 'all_clear' THEN 'runvigil' ELSE 'the port for metrics' END, coalesce(began, created_at),
        coalesce(why, 'metrics were not served'), 0, json_object('is_minor', kind != 'all_clear'),
        CASE kind WHEN 'outage' THEN 'Delivery is back' WHEN 'all_clear' THEN 'all clear: runvigil works again' ELSE 'all clear: metrics are served' END, id
    FROM notices WHERE kind IN ('outage', 'all_clear', 'metrics_served') AND waits)
INSERT INTO found SELECT '!runvigil ' || part, '', part, 'fault', since, reason, NULL, failures, facts, ending, notice, 0 FROM faults;
DELETE FROM marks WHERE kind = 'fault' OR (kind, name) = ('service', 'metrics trouble');
UPDATE machine_reports SET part = 'problem', facts = json_object('subject', '!runvigil ' || position, 'name', 'its report', 'kind', 'fault',
    'since', strftime('%s') + 0, 'reason', json_extract(facts, '$.text')) WHERE part = 'fault';

-- Each problem insists once, so that a channel which has yet to hear of it gets an alert of its own.
INSERT OR IGNORE INTO problems (id, subject, key, name, kind, since, reason, run, run_id, raised_by, failures, alert_after, insists,
    is_quiet, facts, ended_at, ending, is_set_aside, raised_at)
SELECT f.rowid, f.subject, f.key, f.name, f.kind, f.since, reason, f.run, (SELECT run_id FROM runs WHERE number = f.run),
    coalesce(iif(n.kind = 'failure', n.run, NULL), f.run), f.failures,
    CASE WHEN f.kind = 'fault' AND f.failures THEN 3 WHEN f.kind = 'failing' AND ending IS NULL THEN alert_after ELSE 0 END, 1,
    f.kind = 'fault' AND f.failures AND f.notice IS NULL,
    f.facts, iif(ending IS NULL, NULL, iif(is_owed, last_result_at, created_at)), ending, ending IS NOT NULL AND ending LIKE '%.', coalesce(created_at, f.since)
FROM found AS f LEFT JOIN outbox AS n ON id = f.notice LEFT JOIN jobs ON jobs.key = f.subject;
INSERT INTO told SELECT problem, channel, NOT (is_behind OR is_edited), NOT is_behind, 0, iif(has_alert, kind, NULL),
    sent_chat, message_id, in_doubt, ending IS NOT NULL AND NOT is_behind
FROM (SELECT f.rowid AS problem, c.channel, f.kind, ending, sent_chat, iif(c.channel = '' AND f.kind != 'silent', message_id, NULL) AS message_id,
    unsent.in_doubt IS 1 AS in_doubt,
        unsent.notice IS NOT NULL OR is_owed IS 1 AS is_behind, (c.channel = '' AND sent_revision < revision) IS 1 AS is_edited,
        NOT (ending IS NULL AND is_owed IS 1) AND iif(c.channel = '', unsent.notice IS NULL AND (f.notice OR f.kind != 'fault')
            OR NOT alert AND ending IS NOT NULL AND ending NOT LIKE '%.',
            (c.channel, coalesce(incident, f.subject)) IN open_alerts OR (f.notice, c.channel) IN (SELECT notice, channel FROM deliveries WHERE state = 'sent')) AS has_alert
    FROM found AS f CROSS JOIN (SELECT '' AS channel UNION SELECT name FROM channels) AS c LEFT JOIN outbox ON id = f.notice
    LEFT JOIN unsent ON (unsent.notice, unsent.channel) = (f.notice, c.channel) WHERE f.rowid IN (SELECT id FROM problems));

-- A failure that no problem counts stays a message, as do the times that an all-clear had yet to name.
UPDATE outbox SET kind = 'relayed_at_once' WHERE kind = 'relayed_all_clear';
UPDATE outbox SET kind = 'unrecorded' WHERE kind = 'all_clear' AND json_extract(facts, '$.unrecorded') != '{}';
UPDATE outbox SET sent_revision = revision WHERE kind = 'failure' AND sent_revision;
DELETE FROM outbox WHERE kind IN ('recovered', 'job_trouble', 'shrank', 'quiet', 'spoke', 'slow', 'deadline', 'limit', 'output_lost', 'missed', 'overlapped', 'not_started',
        'work_stalled', 'machines_silent', 'machines_back', 'settings_broken', 'all_clear', 'outage', 'deaf', 'metrics_unserved', 'metrics_served')
    OR kind = 'failure' AND id IN (SELECT notice FROM unsent) AND (id IN (SELECT notice FROM found)
        OR created_at + 1 > (SELECT min(since) FROM found WHERE subject = incident AND failures));
DELETE FROM deliveries WHERE notice NOT IN (SELECT id FROM outbox);
DELETE FROM open_alerts;
DROP VIEW notices; DROP TABLE found; DROP TABLE unsent; DROP TABLE old_jobs;
