-- Each credential that has verified a webhook, with that webhook's destination. Without this table, learning
-- that a credential never signed for a destination would mean reading every event.
CREATE TABLE ingress_signers (
    credential TEXT NOT NULL,
    account TEXT NOT NULL,
    PRIMARY KEY (credential, account)
) WITHOUT ROWID;
INSERT INTO ingress_signers SELECT DISTINCT credential, account FROM ingress_events;

CREATE TRIGGER signers_inserted AFTER INSERT ON ingress_events BEGIN
    INSERT INTO ingress_signers VALUES (NEW.credential, NEW.account) ON CONFLICT DO NOTHING;
END;
