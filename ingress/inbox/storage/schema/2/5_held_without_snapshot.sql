-- An event may be set aside before it has a snapshot, while a mistake in the settings keeps it from being routed.
DROP INDEX events_without_snapshot;
CREATE INDEX events_without_snapshot ON ingress_events (retry_at, seq)
    WHERE snapshot IS NULL AND status = 'ready' AND held_for IS NULL;
