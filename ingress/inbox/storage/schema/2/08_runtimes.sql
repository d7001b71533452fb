-- What is known of a runtime that has been down. Whether it is down now is in ingress_holds.
CREATE TABLE ingress_runtimes (
    employee TEXT PRIMARY KEY,
    -- The event that last failed. A bot's probe is signed for that event's account.
    failed_seq INTEGER NOT NULL,
    -- The runtime has asked, with Retry-After, to be left alone until then.
    probe_after REAL NOT NULL,
    -- The one event that may run in spite of the hold.
    trial_seq INTEGER,
    -- How the runtime answers a probe even while it works, if that is an error.
    usual_probe_error TEXT
) WITHOUT ROWID;
