-- A hold is a cause that keeps a whole group of events from running, such as a model that is down.
CREATE TABLE ingress_holds (
    -- The kind, a colon, and the name of the employee or account.
    key TEXT PRIMARY KEY,
    cause TEXT NOT NULL,
    detail TEXT,
    since REAL NOT NULL,
    -- Set when the cause is gone. The row stays until all its events have been let go.
    lifted_at REAL
) WITHOUT ROWID;

-- The key of the hold that a ready event waits for.
ALTER TABLE ingress_events ADD COLUMN held_for TEXT;
CREATE INDEX events_held ON ingress_events (held_for, seq) WHERE held_for IS NOT NULL;

-- Each employee has a queue of its own, in the order in which its events became ready.
DROP INDEX events_claimable;
CREATE INDEX events_claimable ON ingress_events (lane, agent, updated_at)
    WHERE status = 'ready' AND (head OR NOT queued) AND snapshot IS NOT NULL AND retry_at IS NULL
        AND held_for IS NULL;

-- An event may be set aside before it has a snapshot, while a mistake in the settings keeps it from being routed.
DROP INDEX events_without_snapshot;
CREATE INDEX events_without_snapshot ON ingress_events (retry_at, seq)
    WHERE snapshot IS NULL AND status = 'ready' AND held_for IS NULL;
