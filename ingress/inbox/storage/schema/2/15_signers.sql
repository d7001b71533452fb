-- Each credential that has verified a webhook, with that webhook's destination. Without this table, learning
-- that a credential never signed for a destination would mean reading every event.
CREATE TABLE ingress_signers (
    credential TEXT NOT NULL,
    account TEXT NOT NULL,
    -- Of one credential's rows, the one with the highest seq has the destination of its latest event.
    seq INTEGER NOT NULL,
    PRIMARY KEY (credential, account)
) WITHOUT ROWID;
INSERT INTO ingress_signers SELECT credential, account, max(seq) FROM ingress_events GROUP BY 1, 2;

-- It writes only when the destination changes, so an ordinary event adds no page to its commit.
CREATE TRIGGER signers_inserted AFTER INSERT ON ingress_events BEGIN
    INSERT INTO ingress_signers VALUES (NEW.credential, NEW.account, NEW.seq)
        ON CONFLICT DO UPDATE SET seq = NEW.seq
        WHERE seq < (SELECT max(seq) FROM ingress_signers WHERE credential = NEW.credential);
END;
