-- A reply is finished text, or the words of a command that only looks. Those that still wait in a
-- kind of their own take one of the two forms. One that was sent is never read again.

UPDATE outbox SET
    facts = json_object('skip', coalesce(json_extract(facts, '$.skip'), 0), 'words', CASE kind
        WHEN 'record' THEN json_array('status', CAST(run AS TEXT))
        WHEN 'idle' THEN json_array('status', json_extract(facts, '$.action'))
        WHEN 'log' THEN json_array(kind, CAST(run AS TEXT))
        WHEN 'transcript' THEN json_array(kind, CAST(run AS TEXT))
        WHEN 'document' THEN json_array(kind, CAST(run AS TEXT), json_extract(facts, '$.name'))
        WHEN 'work' THEN CASE WHEN json_extract(facts, '$.entry')
            THEN json_array(kind, CAST(json_extract(facts, '$.entry') AS TEXT))
            ELSE json_array(kind) END
        ELSE CASE WHEN json_array_length(facts, '$.words')
            THEN json('["' || kind || '",' || substr(json_extract(facts, '$.words'), 2))
            ELSE json_array(kind) END
    END),
    kind = CASE WHEN kind IN ('transcript', 'document', 'chart') THEN 'upload' ELSE 'look' END
WHERE sent_revision < revision AND chat IS NOT NULL AND kind IN (
    'status', 'record', 'idle', 'log', 'transcript', 'document', 'work', 'jobs', 'history',
    'chart', 'machines'
);

UPDATE outbox SET
    facts = json_object('message', json_object('lines', json_array(json_object('spans', json_array(
        CASE kind
            WHEN 'refusal' THEN json_object('style', 'code', 'text',
                json_extract(facts, '$.cause') || '. ' || json_extract(facts, '$.remedy'))
            WHEN 'too_old' THEN json_object('style', 'code', 'text',
                (SELECT group_concat(value, ' ') FROM json_each(facts, '$.words'))
                || ' came too late, so nothing was started or changed.')
            ELSE json_object('text',
                'runvigil was upgraded before it could answer. Check the status before you ask again.')
        END
    ))))),
    kind = 'reply'
WHERE sent_revision < revision AND kind IN (
    'refusal', 'too_old', 'note', 'help', 'mute', 'schedule', 'dismissed', 'discard_asked',
    'discarded', 'kept', 'which_action', 'which_choice', 'which_job', 'which_match', 'which_run',
    'which_to_resume'
);

-- A button that leads back to a machine names the time of its message. 0 stands for an unknown one.
UPDATE offers SET words = json_insert(words, '$[#]', '0')
WHERE json_extract(words, '$[0]') IN ('look-on', 'act-on') AND json_array_length(words) = 4;

-- Only the processes of older releases had a use for it.
DROP TABLE IF EXISTS uncounted;
