-- The pickup button that this event's reply token was spent on: NULL for none, 'sending' or 'shown'.
ALTER TABLE ingress_events ADD COLUMN button TEXT;

-- For unblock_after_seconds, which takes a parked event out of its chat's line by clearing `queued`.
CREATE INDEX events_blocking_parked ON ingress_events (updated_at)
    WHERE queued AND (status = 'uncertain' OR status = 'quarantined');

-- Staff still read a message that is parked after its chat has gone on.
CREATE INDEX events_unblocked ON ingress_events (chat, seq)
    WHERE NOT queued AND (status = 'uncertain' OR status = 'quarantined');
