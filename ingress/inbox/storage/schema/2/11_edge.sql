-- These stay empty unless [edge] is set. The triggers that fill them are made in edge_links.py.

-- An event is linked once the edge has it too, and has given it to this host.
CREATE TABLE ingress_edge_links (
    seq INTEGER PRIMARY KEY,
    -- The account's key at the edge. Both are NULL until the event is linked.
    credential TEXT,
    linked_at REAL
);
CREATE INDEX edge_unlinked ON ingress_edge_links (seq) WHERE credential IS NULL;

-- The events whose records at the edge are out of date.
CREATE TABLE ingress_edge_changes (number INTEGER PRIMARY KEY AUTOINCREMENT, seq INTEGER NOT NULL, id TEXT NOT NULL);
CREATE INDEX edge_changes_event ON ingress_edge_changes (seq);

CREATE TABLE ingress_edge_leases (
    credential TEXT PRIMARY KEY,
    -- The epoch in which this inbox last served the account, or 0.
    epoch INTEGER NOT NULL,
    -- Whether its events must wait, because the host is not serving the account now.
    waiting INTEGER NOT NULL
) WITHOUT ROWID;
