-- What else was in LINE's request, for a receiver that is given the event. It is a JSON object with
-- "origin" (the scheme and host) and "fields" (the envelope's fields that we do not know).
ALTER TABLE ingress_payload ADD COLUMN request BLOB;

-- 1 if a request with this event has left for a bot, and the event was then put back to wait.
ALTER TABLE ingress_events ADD COLUMN sent_to_bot INTEGER NOT NULL DEFAULT 0;

-- Whether a forwarded bot's replies come through our proxy.
CREATE TABLE ingress_bots (
    agent TEXT PRIMARY KEY,
    -- When the last one did.
    replied_at REAL,
    -- How many one-to-one text messages the bot has handled since then.
    unanswered INTEGER NOT NULL
) WITHOUT ROWID;
