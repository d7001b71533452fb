-- What the command line has asked an Admin to allow. What a row asks for never changes.
CREATE TABLE ingress_approvals (
    id TEXT PRIMARY KEY,
    -- An event's id, or a batch's filter: what the caps count by.
    subject TEXT NOT NULL,
    -- The command, as a JSON object. Only the very same one can use the approval.
    command TEXT NOT NULL,
    -- A JSON array of [id, revision, attempt], for each event as the request found it.
    targets TEXT NOT NULL,
    created_at REAL NOT NULL,
    expires_at REAL NOT NULL,
    -- Of the notification to the operator: due, taken or suppressed.
    push TEXT NOT NULL,
    status TEXT NOT NULL,
    decided_by TEXT,
    updated_at REAL NOT NULL,
    -- Whether the command has yet to meet this request's end.
    open INTEGER NOT NULL
);
CREATE INDEX approvals_open ON ingress_approvals (created_at) WHERE open;
CREATE INDEX approvals_subject ON ingress_approvals (subject, updated_at);
