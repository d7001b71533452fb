-- The credentials that accounts have had, as digests. A row outlives its place in config.toml, so that an
-- event or a bot that still has the former token is known to belong to the same account.
CREATE TABLE ingress_credentials (
    -- Of the secret together with the token or the channel id. Events of schema 1 have it as their credential.
    pair TEXT PRIMARY KEY,
    -- Of the secret alone. Later events have this one.
    credential TEXT NOT NULL,
    token TEXT,
    -- The bot's user id, as LINE's bot info gave it. NULL until LINE has been asked.
    destination TEXT
) WITHOUT ROWID;

CREATE INDEX credentials_credential ON ingress_credentials (credential);
CREATE INDEX credentials_token ON ingress_credentials (token);
CREATE INDEX credentials_destination ON ingress_credentials (destination);
