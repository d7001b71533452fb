CREATE TABLE exchanges (
    id INTEGER PRIMARY KEY,
    session_id TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    at REAL NOT NULL,
    said TEXT NOT NULL,
    answer TEXT NOT NULL
) STRICT;
CREATE INDEX exchanges_by_session ON exchanges (session_id, agent_id);
CREATE INDEX exchanges_by_age ON exchanges (at);

-- The digests of the LINE messages that an exchange answered.
CREATE TABLE messages (
    message TEXT PRIMARY KEY,
    exchange INTEGER NOT NULL REFERENCES exchanges ON DELETE CASCADE
) STRICT, WITHOUT ROWID;
CREATE INDEX messages_by_exchange ON messages (exchange);

-- An erasure can overtake the turn that is about to record the message.
CREATE TABLE erased (message TEXT PRIMARY KEY, at REAL NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX erased_by_age ON erased (at);
