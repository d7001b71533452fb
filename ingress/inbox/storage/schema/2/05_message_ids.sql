-- LINE's ids of messages that a later quote or edit may name: those that we sent, and a group's messages to us.
CREATE TABLE ingress_message_ids (
    message_id TEXT PRIMARY KEY,
    seq INTEGER NOT NULL,
    -- When a customer's message was written or last edited. NULL for a message of ours.
    written_at REAL
) WITHOUT ROWID;
CREATE INDEX message_ids_by_event ON ingress_message_ids (seq);

CREATE TRIGGER message_ids_deleted AFTER DELETE ON ingress_events BEGIN
    DELETE FROM ingress_message_ids WHERE seq = OLD.seq;
END;

-- A model is told which of its answers did not arrive.
CREATE INDEX events_undelivered ON ingress_events (chat) WHERE status = 'undelivered';
