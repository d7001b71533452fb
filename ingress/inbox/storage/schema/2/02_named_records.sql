-- Records that schema 1 stored by position are stored by name.

-- What an event's snapshot holds. Events that have the same snapshot share one row.
-- A snapshot that was taken under schema 1 has no row: see routing/schema1_snapshot.py.
CREATE TABLE ingress_snapshots (
    digest TEXT PRIMARY KEY,
    -- A JSON object of settings' names and their values.
    settings TEXT NOT NULL
) WITHOUT ROWID;

-- What an operator needs to know beyond the reason, such as which setting changed. It never quotes a message.
ALTER TABLE ingress_events ADD COLUMN detail TEXT;

ALTER TABLE ingress_answers RENAME COLUMN verdict TO failure_reason;
UPDATE ingress_answers SET outcome = CAST(json_object(
    'status', CAST(outcome AS TEXT) ->> 0,
    'reason', CAST(outcome AS TEXT) ->> 1,
    'detail', CAST(outcome AS TEXT) ->> 2,
    'delivered_via', CAST(outcome AS TEXT) ->> 3,
    'provider_receipt', CAST(outcome AS TEXT) ->> 4,
    'retry_in', CAST(outcome AS TEXT) ->> 5
) AS BLOB) WHERE json_valid(CAST(outcome AS TEXT));

UPDATE ingress_approvals SET targets = (
    SELECT json_group_array(json_object('id', value ->> 0, 'revision', value ->> 1, 'attempt', value ->> 2) ORDER BY key)
    FROM json_each(targets)
);
