-- Set on an event that a restore left quarantined for a changed snapshot. The machine that the backup came
-- from may have released it since, so releasing it here needs the duplicate risk confirmed.
ALTER TABLE ingress_events ADD COLUMN restored INTEGER NOT NULL DEFAULT 0;
