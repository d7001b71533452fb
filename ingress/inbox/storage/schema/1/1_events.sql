-- Times are seconds since the epoch, except lease_until, which is on the host's steady clock.
CREATE TABLE ingress_events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    account TEXT NOT NULL,
    conversation TEXT NOT NULL,
    sender TEXT NOT NULL,
    -- A digest of account and conversation: the unit of ordering.
    chat TEXT NOT NULL,
    kind TEXT NOT NULL,
    -- Kept while there is something for an unsend to erase.
    message_id TEXT,
    received_at REAL NOT NULL,
    -- Until when the reply token may be tried; 0 once it is spent.
    deadline REAL NOT NULL,
    -- A digest of the credentials that verified the signature.
    credential TEXT NOT NULL,

    snapshot TEXT,
    agent TEXT,
    called INTEGER NOT NULL DEFAULT 0,
    lane TEXT NOT NULL DEFAULT 'ordinary' CHECK (lane = 'ordinary' OR lane = 'decision'),
    -- 0 in the decision lane, and while an answer goes out long after its turn.
    queued INTEGER NOT NULL DEFAULT 1,

    status TEXT NOT NULL DEFAULT 'ready',
    reason TEXT,
    revision INTEGER NOT NULL DEFAULT 1,
    updated_at REAL NOT NULL,
    attempt INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    retry_at REAL,
    lease INTEGER,
    lease_until REAL,

    -- NULL in the first run, whose id is the event's.
    later_run_id TEXT,
    run_action TEXT,
    -- How many more times safe_to_repeat lets this turn run by itself.
    repeats INTEGER,
    merged_into INTEGER,
    -- For a forwarded bot's reply call, which may come after the payload is gone.
    token_digest TEXT,
    replied INTEGER NOT NULL DEFAULT 0,

    -- The one event of its chat that is running, or else is first in line.
    head INTEGER NOT NULL DEFAULT 0,
    -- OR, not IN: SQLite builds a temporary table for a long IN list each time a statement runs.
    running AS (status = 'claimed' OR status = 'dispatching'),
    blocking AS (queued AND (
        status = 'ready' OR status = 'dispatching' OR status = 'claimed'
        OR status = 'uncertain' OR status = 'quarantined'
    )),
    CHECK (running = (lease IS NOT NULL))
);

CREATE UNIQUE INDEX events_head ON ingress_events (chat) WHERE head;
CREATE INDEX events_blocking ON ingress_events (chat, seq) WHERE blocking;
CREATE INDEX events_claimable ON ingress_events (lane, seq)
    WHERE status = 'ready' AND (head OR NOT queued) AND snapshot IS NOT NULL AND retry_at IS NULL;
CREATE INDEX events_without_snapshot ON ingress_events (retry_at, seq) WHERE snapshot IS NULL AND status = 'ready';
CREATE INDEX events_backing_off ON ingress_events (retry_at) WHERE retry_at IS NOT NULL;
CREATE INDEX events_status ON ingress_events (status, seq) WHERE status != 'completed';
CREATE INDEX events_reason ON ingress_events (reason, seq) WHERE reason IS NOT NULL;
CREATE INDEX events_message ON ingress_events (message_id) WHERE message_id IS NOT NULL;
CREATE INDEX events_merged ON ingress_events (merged_into) WHERE merged_into IS NOT NULL;
CREATE INDEX events_token ON ingress_events (token_digest) WHERE token_digest IS NOT NULL;
CREATE INDEX events_for_pickup ON ingress_events (chat, seq)
    WHERE reason = 'awaiting_pickup' OR reason = 'push_quota_exceeded';

CREATE VIEW ingress_routes AS
    SELECT id AS ingress_id, agent AS agent_id, called FROM ingress_events WHERE agent IS NOT NULL;

CREATE TABLE ingress_payload (
    seq INTEGER PRIMARY KEY,
    event BLOB NOT NULL,
    -- A JSON array of the events merged into this one, oldest first.
    merged BLOB
);

CREATE TABLE ingress_answers (
    seq INTEGER PRIMARY KEY,
    -- The run that wrote it. Retry keys derive from this, so a resend cannot show it twice.
    run_id TEXT NOT NULL,
    content BLOB NOT NULL,
    reply_token TEXT NOT NULL,
    -- Set when this is only the notice of a failed turn: the reason that the event ends with.
    verdict TEXT,
    -- How many of its messages LINE has accepted.
    sent INTEGER NOT NULL,
    -- The route by which LINE may have accepted the next ones without our hearing of it.
    in_flight TEXT,
    tries INTEGER NOT NULL,
    -- For a forwarded bot's reply: who is sending it during the turn, and then how that went.
    lease INTEGER,
    outcome BLOB
);

CREATE TABLE ingress_attempts (
    seq INTEGER NOT NULL,
    attempt INTEGER NOT NULL,
    later_run_id TEXT,
    started_at REAL NOT NULL,
    finished_at REAL NOT NULL,
    status TEXT NOT NULL,
    reason TEXT,
    detail TEXT,
    delivered_via TEXT,
    provider_receipt TEXT,
    -- A JSON object of counts.
    progress TEXT,
    PRIMARY KEY (seq, attempt)
) WITHOUT ROWID;

-- Every consent to a new run, and every close: an operator's, or safe_to_repeat's standing one.
CREATE TABLE ingress_resolutions (
    id INTEGER PRIMARY KEY,
    seq INTEGER NOT NULL,
    action TEXT NOT NULL,
    run_id TEXT,
    actor TEXT NOT NULL,
    note TEXT NOT NULL,
    confirmed_duplicate_risk INTEGER NOT NULL,
    provider_receipt TEXT,
    from_status TEXT NOT NULL,
    from_reason TEXT,
    at REAL NOT NULL
);
CREATE INDEX resolutions_event ON ingress_resolutions (seq);

CREATE TABLE ingress_counts (status TEXT PRIMARY KEY, events INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
INSERT INTO ingress_counts (status) VALUES
    ('ready'), ('claimed'), ('dispatching'), ('completed'), ('failed_before_dispatch'),
    ('undelivered'), ('uncertain'), ('quarantined'), ('closed'), ('merged');

CREATE TABLE ingress_traffic (
    minute INTEGER NOT NULL,
    name TEXT NOT NULL,
    amount NUMERIC NOT NULL,
    PRIMARY KEY (minute, name)
) WITHOUT ROWID;

CREATE TRIGGER events_inserted AFTER INSERT ON ingress_events BEGIN
    UPDATE ingress_counts SET events = events + 1 WHERE status = NEW.status;
END;

CREATE TRIGGER events_moved AFTER UPDATE OF status ON ingress_events BEGIN
    UPDATE ingress_counts SET events = events - 1 WHERE status = OLD.status;
    UPDATE ingress_counts SET events = events + 1 WHERE status = NEW.status;
    DELETE FROM ingress_payload
        WHERE (NEW.status = 'completed' OR NEW.status = 'closed' OR NEW.status = 'merged') AND seq = NEW.seq;
    DELETE FROM ingress_answers WHERE (NEW.status = 'completed' OR NEW.status = 'closed') AND seq = NEW.seq;
END;

-- The ordering rule. An earlier event that is put back in line waits for a running one to end.
CREATE TRIGGER events_reordered AFTER UPDATE OF status, queued ON ingress_events
WHEN NOT NEW.running AND (OLD.head OR NEW.blocking) BEGIN
    UPDATE ingress_events SET head = 0 WHERE chat = NEW.chat AND head AND NOT running;
    UPDATE ingress_events SET head = 1
        WHERE seq = (SELECT min(seq) FROM ingress_events WHERE chat = NEW.chat AND blocking)
        AND NOT EXISTS (SELECT 1 FROM ingress_events WHERE chat = NEW.chat AND head);
END;

CREATE TRIGGER events_deleted AFTER DELETE ON ingress_events BEGIN
    UPDATE ingress_counts SET events = events - 1 WHERE status = OLD.status;
    DELETE FROM ingress_payload WHERE seq = OLD.seq;
    DELETE FROM ingress_answers WHERE seq = OLD.seq;
    DELETE FROM ingress_attempts WHERE seq = OLD.seq;
    DELETE FROM ingress_resolutions WHERE seq = OLD.seq;
END;
