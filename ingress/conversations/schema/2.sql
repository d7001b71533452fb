ALTER TABLE messages RENAME TO exchange_messages;

-- One row for each thing that was said. Times are seconds since the epoch.
CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    -- The digest of the account and the conversation, as in the inbox.
    chat TEXT NOT NULL,
    agent TEXT NOT NULL,
    -- It rises within a chat. Messages that were recorded together, such as a burst and its answer, share it.
    turn INTEGER NOT NULL,
    -- When it was recorded. Retention counts from here.
    at REAL NOT NULL,
    speaker TEXT NOT NULL CHECK (speaker = 'customer' OR speaker = 'employee' OR speaker = 'staff'),
    text TEXT NOT NULL,
    -- LINE's type of message, or 'postback' or 'edit'. 'merged' is the text of several messages from schema 1.
    kind TEXT NOT NULL,
    written_at REAL NOT NULL,
    -- The id of the inbox's event that carried the turn. Its state says whether the answer was delivered, and
    -- the inbox's sent messages lead from LINE's ids for the answer to this event.
    event TEXT,
    -- The masked LINE id of the customer who wrote this, or who is answered by it.
    sender TEXT,
    -- The speaker's name at the time.
    name TEXT,
    -- The digest of LINE's id for a customer's message. An edit has that of the message which it changes.
    line_id TEXT,
    -- What this quotes: the line_id of a customer's message, or the event of an answer. The quoted text is
    -- never copied, so erasing it once is enough.
    quotes TEXT,
    -- A file name in agents/<agent>/attachments/<chat>/.
    attachment TEXT,
    media_type TEXT,
    -- A JSON object of what else has meaning: a picked date, a file's name, a sticker's keywords and so on.
    details TEXT,
    -- Whether message_terms has it. That index is built only while transcripts are enabled.
    searchable INTEGER NOT NULL DEFAULT 0
) STRICT;

INSERT INTO messages (chat, agent, turn, at, written_at, speaker, text, kind, line_id)
SELECT session_id, agent_id, id, at, at, speaker, text, kind, line_id FROM (
    -- The first of an exchange's messages gets the text. The others only lead an unsend to it.
    SELECT e.*, 'customer' AS speaker, m.message AS line_id,
        iif(row_number() OVER (PARTITION BY e.id ORDER BY m.message) = 1, e.said, '') AS text,
        iif(count(*) OVER (PARTITION BY e.id) = 1, 'text', 'merged') AS kind
    FROM exchanges e LEFT JOIN exchange_messages m ON m.exchange = e.id
    UNION ALL
    SELECT e.*, 'employee', NULL, e.answer, 'text' FROM exchanges e
) ORDER BY id, speaker, line_id;

DROP TABLE exchange_messages;
DROP TABLE exchanges;

CREATE INDEX messages_by_chat ON messages (chat, turn);
CREATE INDEX messages_by_age ON messages (at);
CREATE INDEX messages_by_line_id ON messages (line_id) WHERE line_id IS NOT NULL;
CREATE INDEX messages_to_index ON messages (id) WHERE NOT searchable;

-- The search index. It has no copy of the text, and secure-delete removes an erased message's terms at once.
CREATE VIRTUAL TABLE message_terms USING fts5 (
    terms, content = '', detail = none, columnsize = 0, tokenize = ascii
);
INSERT INTO message_terms (message_terms, rank) VALUES ('secure-delete', 1);

-- search_terms() is defined by history.py. A connection without it cannot delete a message, and so cannot
-- leave its terms behind.
CREATE TRIGGER messages_deleted AFTER DELETE ON messages WHEN OLD.searchable BEGIN
    INSERT INTO message_terms (message_terms, rowid, terms) VALUES ('delete', OLD.id, search_terms(OLD.text));
END;
CREATE TRIGGER messages_rewritten AFTER UPDATE OF text ON messages WHEN OLD.searchable BEGIN
    INSERT INTO message_terms (message_terms, rowid, terms) VALUES ('delete', OLD.id, search_terms(OLD.text));
    UPDATE messages SET searchable = 0 WHERE id = OLD.id;
END;
