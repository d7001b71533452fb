-- Small facts that must change together with an event: see marks.py.
CREATE TABLE ingress_marks (
    name TEXT NOT NULL,
    key TEXT NOT NULL,
    value ANY,
    expires_at REAL,
    PRIMARY KEY (name, key)
) STRICT, WITHOUT ROWID;
CREATE INDEX marks_expiry ON ingress_marks (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE ingress_unsent (
    chat TEXT NOT NULL,
    message_id TEXT NOT NULL,
    at REAL NOT NULL,
    -- Whether the history and the attachment, which live outside this database, are gone too.
    erased INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (chat, message_id)
) WITHOUT ROWID;
CREATE INDEX unsent_to_erase ON ingress_unsent (at) WHERE NOT erased;

-- What a turn asked its user. The question itself is never stored.
CREATE TABLE ingress_decisions (
    id TEXT PRIMARY KEY,
    seq INTEGER NOT NULL,
    -- The event's revision: the request lives only as long as that does.
    revision INTEGER NOT NULL,
    kind TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'pending',
    answer TEXT,
    created_at REAL NOT NULL,
    expires_at REAL NOT NULL
);
CREATE INDEX decisions_event ON ingress_decisions (seq);
CREATE INDEX decisions_open ON ingress_decisions (seq) WHERE status = 'pending' OR answer IS NOT NULL;

-- Which request a decision event named, and what came of it.
CREATE TABLE ingress_decision_events (seq INTEGER PRIMARY KEY, request_id TEXT NOT NULL, result TEXT NOT NULL);

CREATE TABLE ingress_usage (
    agent TEXT NOT NULL,
    day TEXT NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cents REAL NOT NULL,
    PRIMARY KEY (agent, day)
) WITHOUT ROWID;

-- The last hour's model turns, for the per-sender cap.
CREATE TABLE ingress_turns (seq INTEGER PRIMARY KEY, sender TEXT NOT NULL, at REAL NOT NULL);
CREATE INDEX turns_sender ON ingress_turns (sender, at);

-- Files that an answer named with 📎DELIVER; path is relative to the employee's folder.
CREATE TABLE ingress_files (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    seq INTEGER NOT NULL,
    agent TEXT NOT NULL,
    path TEXT NOT NULL,
    bytes INTEGER NOT NULL,
    at REAL NOT NULL
);
CREATE INDEX files_event ON ingress_files (seq);

CREATE TRIGGER events_deleted_chat AFTER DELETE ON ingress_events BEGIN
    DELETE FROM ingress_decisions WHERE seq = OLD.seq;
    DELETE FROM ingress_decision_events WHERE seq = OLD.seq;
    DELETE FROM ingress_files WHERE seq = OLD.seq;
END;
