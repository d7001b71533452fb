-- The events that a receiver of copies has yet to accept. A row is deleted once it has.
CREATE TABLE ingress_copies (
    -- The receiver's name in config.toml.
    receiver TEXT NOT NULL,
    seq INTEGER NOT NULL,
    destination TEXT NOT NULL,
    credential TEXT NOT NULL,
    -- The account's name in config.toml, by which it is found once its credentials have been replaced.
    account_name TEXT NOT NULL,
    chat TEXT NOT NULL,
    sender TEXT NOT NULL,
    message_id TEXT,
    received_at REAL NOT NULL,
    -- The event's JSON, without its reply token.
    event BLOB NOT NULL,
    -- As in ingress_payload.
    request BLOB,
    -- How often the receiver has refused this event when it was sent alone. Its chat waits until retry_at.
    refusals INTEGER NOT NULL DEFAULT 0,
    retry_at REAL
);
CREATE UNIQUE INDEX copies_in_order ON ingress_copies (receiver, seq);
CREATE INDEX copies_message ON ingress_copies (message_id) WHERE message_id IS NOT NULL;
CREATE INDEX copies_refused ON ingress_copies (receiver, retry_at) WHERE retry_at IS NOT NULL;

CREATE TABLE ingress_copy_receivers (
    receiver TEXT PRIMARY KEY,
    delivered INTEGER NOT NULL DEFAULT 0,
    failed_requests INTEGER NOT NULL DEFAULT 0,
    -- Copies that were erased before the receiver accepted them.
    missed_expired INTEGER NOT NULL DEFAULT 0,
    missed_unsent INTEGER NOT NULL DEFAULT 0,
    -- How many of missed_expired an alert has reported.
    reported INTEGER NOT NULL DEFAULT 0,
    -- Why the latest request failed. NULL if it succeeded.
    error TEXT
) WITHOUT ROWID;
