-- The SHA-256 of a delivered file, by which a later file of the same name is told from it. NULL in schema 1.
ALTER TABLE ingress_files ADD COLUMN sha256 TEXT;

-- Every event that an alert is about. Its text names only the first few.
CREATE TABLE ingress_activity_events (
    activity INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (activity, seq)
) WITHOUT ROWID;

CREATE TRIGGER activity_deleted AFTER DELETE ON ingress_activity BEGIN
    DELETE FROM ingress_activity_events WHERE activity = old.id;
END;

-- What a persona or a notice said before its latest edit in the dashboard. It is not kept in the
-- employee's folder, where the employee could change it.
CREATE TABLE ingress_previous_texts (
    agent TEXT NOT NULL,
    name TEXT NOT NULL,
    -- NULL if the owner had written nothing.
    text TEXT,
    replaced_by TEXT NOT NULL,
    replaced_at REAL NOT NULL,
    PRIMARY KEY (agent, name)
);
