-- One row for each thing to report, until it is summarised.
CREATE TABLE ingress_alert_queue (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    reason TEXT NOT NULL,
    seq INTEGER,
    -- Not to be reported before this.
    at REAL NOT NULL
);

CREATE TABLE ingress_activity (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    type TEXT NOT NULL,
    at REAL NOT NULL,
    -- A JSON object. The summary is worded from it when it is read, in the reader's language.
    metadata TEXT NOT NULL
);

-- The alerts in ingress_activity that the operator has yet to be sent.
CREATE TABLE ingress_outbox (id INTEGER PRIMARY KEY);
