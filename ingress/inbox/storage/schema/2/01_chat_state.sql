-- Each kind of fact that schema 1 kept in ingress_marks gets a table of its own.

CREATE TABLE ingress_pairings (
    -- The # digest of the LINE user.
    user TEXT PRIMARY KEY,
    paired_at REAL NOT NULL
) WITHOUT ROWID;
INSERT INTO ingress_pairings SELECT key, value FROM ingress_marks WHERE name = 'paired';

CREATE TABLE ingress_pairing_codes (
    code TEXT PRIMARY KEY,
    tries_left INTEGER NOT NULL,
    expires_at REAL NOT NULL
) WITHOUT ROWID;
INSERT INTO ingress_pairing_codes SELECT key, value, expires_at FROM ingress_marks WHERE name = 'pairing_code';

-- The chats that an admin has halted with !STOP.
CREATE TABLE ingress_halts (chat TEXT PRIMARY KEY, halted_at REAL NOT NULL) WITHOUT ROWID;
INSERT INTO ingress_halts SELECT key, value FROM ingress_marks WHERE name = 'halted';

-- An @ call that was sent alone gives the sender's next message to that employee.
CREATE TABLE ingress_armed_calls (
    chat TEXT NOT NULL,
    sender TEXT NOT NULL,
    agent TEXT NOT NULL,
    expires_at REAL NOT NULL,
    PRIMARY KEY (chat, sender)
) WITHOUT ROWID;
-- In these keys, a chat's 32 digits are followed by a colon and the second part.
INSERT INTO ingress_armed_calls
    SELECT substr(key, 1, 32), substr(key, 34), value, expires_at FROM ingress_marks WHERE name = 'armed';

-- The messages of closed events whose history and attachments, outside this database, are still to be erased.
CREATE TABLE ingress_erasures (
    chat TEXT NOT NULL,
    message_id TEXT NOT NULL,
    PRIMARY KEY (chat, message_id)
) WITHOUT ROWID;
INSERT INTO ingress_erasures
    SELECT substr(key, 1, 32), substr(key, 34) FROM ingress_marks WHERE name = 'closed_message';

-- The runs that have seen a message which was then unsent, so that their answers may quote it.
CREATE TABLE ingress_unsent_runs (run_id TEXT PRIMARY KEY, expires_at REAL NOT NULL) WITHOUT ROWID;
INSERT INTO ingress_unsent_runs SELECT key, expires_at FROM ingress_marks WHERE name = 'tainted';

-- What LINE last said of each account's Push quota. monthly_limit is NULL if the plan has none.
CREATE TABLE ingress_quotas (
    account TEXT PRIMARY KEY,
    monthly_limit INTEGER,
    used INTEGER NOT NULL,
    checked_at REAL NOT NULL
) WITHOUT ROWID;
INSERT INTO ingress_quotas
    SELECT key, value ->> 'limit', value ->> 'used', value ->> 'checked_at' FROM ingress_marks WHERE name = 'quota';

-- Things that have been done lately, and are not to be done again until expires_at.
CREATE TABLE ingress_throttles (
    name TEXT NOT NULL,
    key TEXT NOT NULL,
    expires_at REAL NOT NULL,
    PRIMARY KEY (name, key)
) WITHOUT ROWID;
CREATE INDEX throttles_expiry ON ingress_throttles (expires_at);
INSERT INTO ingress_throttles
    SELECT iif(name = 'quota_alert', value, name), key, expires_at FROM ingress_marks
    WHERE name NOT IN ('paired', 'pairing_code', 'halted', 'armed', 'closed_message', 'tainted', 'quota');

DROP TABLE ingress_marks;
