-- With keep_payload_days, an event as it was received. Unlike ingress_payload, it outlives completion.
CREATE TABLE ingress_kept (
    seq INTEGER PRIMARY KEY,
    message_id TEXT,
    event BLOB NOT NULL,
    request BLOB,
    -- The status and the first bytes of a forwarded bot's latest response.
    response_status INTEGER,
    response BLOB
);
CREATE INDEX kept_message ON ingress_kept (message_id) WHERE message_id IS NOT NULL;

-- Closing an event erases its text, and that of the messages which were merged into it.
CREATE TRIGGER kept_closed AFTER UPDATE OF status ON ingress_events WHEN NEW.status = 'closed' BEGIN
    DELETE FROM ingress_kept
        WHERE seq = NEW.seq OR seq IN (SELECT seq FROM ingress_events WHERE merged_into = NEW.seq);
END;

CREATE TRIGGER kept_deleted AFTER DELETE ON ingress_events BEGIN
    DELETE FROM ingress_kept WHERE seq = OLD.seq;
END;

CREATE TABLE ingress_replays (
    id TEXT PRIMARY KEY,
    -- A JSON object: which events, with the bounds that were fixed when the replay was asked for.
    scope TEXT NOT NULL,
    actor TEXT NOT NULL,
    note TEXT NOT NULL,
    -- running, finished or cancelled.
    status TEXT NOT NULL,
    created_at REAL NOT NULL,
    finished_at REAL,
    -- Up to this seq, its events have been listed in ingress_replay_items.
    listed_seq INTEGER NOT NULL,
    -- A JSON object that counts its events by how they ended, or by why they were skipped.
    results TEXT NOT NULL
);
CREATE UNIQUE INDEX replays_running ON ingress_replays (status) WHERE status = 'running';

-- The events that the running replay has yet to finish.
CREATE TABLE ingress_replay_items (
    chat TEXT NOT NULL,
    seq INTEGER NOT NULL,
    started INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (chat, seq)
) WITHOUT ROWID;
CREATE INDEX replay_items_started ON ingress_replay_items (seq) WHERE started;

-- For a request that covers more events than `targets` lists: a JSON object that says which.
ALTER TABLE ingress_approvals ADD COLUMN scope TEXT;
