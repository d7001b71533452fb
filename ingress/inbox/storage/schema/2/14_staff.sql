-- One row for each chat that has reached an employee. It is brought up to date after the events are stored.
CREATE TABLE ingress_chats (
    -- The chat's latest event.
    last_seq INTEGER PRIMARY KEY,
    chat TEXT NOT NULL UNIQUE,
    -- The # digest of the LINE user or group.
    masked TEXT NOT NULL,
    -- The display name. NULL until LINE has been asked, and empty if LINE did not give it.
    name TEXT
);
CREATE INDEX chats_by_mask ON ingress_chats (masked);
CREATE TABLE ingress_chats_progress (seq INTEGER NOT NULL);
INSERT INTO ingress_chats_progress VALUES (0);

-- The chats that are with staff.
CREATE TABLE ingress_handovers (
    chat TEXT PRIMARY KEY,
    -- The event that asked for staff, or else the chat's latest at the time.
    seq INTEGER NOT NULL,
    cause TEXT NOT NULL,
    since REAL NOT NULL,
    ends_at REAL NOT NULL,
    -- When staff last took the chat or wrote in it. NULL while the customer waits.
    staff_at REAL,
    -- Whether the customer's notice has been queued.
    told INTEGER NOT NULL
) WITHOUT ROWID;

-- Parked events that staff may talk past. They block their chats again when the handover ends.
CREATE TABLE ingress_handover_skips (chat TEXT NOT NULL, seq INTEGER NOT NULL, PRIMARY KEY (chat, seq)) WITHOUT ROWID;

-- The unused reply tokens of messages that ended with_staff.
CREATE TABLE ingress_spare_tokens (
    chat TEXT NOT NULL,
    seq INTEGER NOT NULL,
    token TEXT NOT NULL,
    deadline REAL NOT NULL,
    PRIMARY KEY (chat, seq)
) WITHOUT ROWID;

CREATE INDEX events_from_staff ON ingress_events (chat, seq) WHERE kind = 'staffMessage';

CREATE TRIGGER chats_deleted AFTER DELETE ON ingress_events BEGIN
    DELETE FROM ingress_chats WHERE last_seq = OLD.seq;
END;
