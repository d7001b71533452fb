-- Each function below is one whole transaction. A client that freezes therefore never holds a lock.
-- Times in `double precision` are seconds since the epoch.

CREATE TABLE duduclaw.events (
    -- The ingress id.
    id text COLLATE "C" PRIMARY KEY,
    seq bigint GENERATED ALWAYS AS IDENTITY,
    -- Digests of the channel secret, the conversation, the user and the message's id. The user's is emptied
    -- when the event finishes, so that `forget` need not search the finished events.
    credential text COLLATE "C" NOT NULL,
    chat text COLLATE "C" NOT NULL,
    sender text NOT NULL,
    message text,
    kind text NOT NULL,
    received_at double precision NOT NULL,

    -- These two are all that holds text or LINE ids. `answer` is set only while an answer is being sent.
    content bytea,
    answer bytea,
    -- Why they were erased before the event finished.
    erased text CHECK (erased IN ('unsent', 'forgotten', 'expired')),

    -- What a host last said of the event: see inbox/edge_records.py.
    record jsonb,
    -- The lease epoch under which it said that, or 0.
    epoch bigint NOT NULL DEFAULT 0,
    -- Whether the host that holds the current epoch has the event in its inbox.
    taken boolean NOT NULL DEFAULT false,
    finished_at timestamptz
);
CREATE INDEX events_to_take ON duduclaw.events (credential, seq) WHERE NOT taken;
CREATE INDEX events_unfinished ON duduclaw.events (chat) WHERE finished_at IS NULL;
CREATE INDEX events_finished ON duduclaw.events (finished_at) WHERE finished_at IS NOT NULL;

-- An unsend can arrive before its message.
CREATE TABLE duduclaw.unsent (message text PRIMARY KEY, at timestamptz NOT NULL DEFAULT now());

-- One row, which every batch of events updates. See `accept`.
CREATE TABLE duduclaw.batches (accepted bigint NOT NULL);
INSERT INTO duduclaw.batches VALUES (0);

-- One row for each life of a host's edge process.
CREATE TABLE duduclaw.hosts (
    id text PRIMARY KEY,
    name text NOT NULL,
    credentials text[] NOT NULL,
    -- The number of its latest call. A call that was delayed on the network must not undo a later one.
    call bigint NOT NULL,
    expires_at timestamptz NOT NULL
);

CREATE TABLE duduclaw.leases (
    credential text COLLATE "C" PRIMARY KEY,
    host text REFERENCES duduclaw.hosts ON DELETE SET NULL,
    -- It grows whenever the lease passes to another process.
    epoch bigint NOT NULL DEFAULT 0,
    previous_epoch bigint NOT NULL DEFAULT 0
);

-- Both settings can change while a connection is open, so every writing transaction calls this.
CREATE FUNCTION duduclaw.require_durable() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT current_setting('fsync')::boolean THEN
        RAISE 'fsync is off' USING ERRCODE = 'DD001';
    END IF;
    IF current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
END $$;

CREATE FUNCTION duduclaw.erase(ids text[], cause text) RETURNS void LANGUAGE sql AS $$
    -- The answer to merged messages may quote any of them, and is stored with the first.
    UPDATE duduclaw.events leader SET answer = NULL FROM duduclaw.events e
        WHERE e.id = ANY (ids) AND leader.id = e.record ->> 'merged_into';
    UPDATE duduclaw.events SET content = NULL, answer = NULL, erased = cause WHERE id = ANY (ids);
$$;

-- Stores a batch of events. Returns the ids of the new ones.
CREATE FUNCTION duduclaw.accept(batch json) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    new_ids text[];
    credentials text[];
    unsent_ids text[];
BEGIN
    PERFORM duduclaw.require_durable();
    -- The row's lock makes batches commit in the order of their sequence numbers. The write also makes a batch
    -- of duplicates wait for the synchronous replica, which may not have confirmed the first copies yet.
    UPDATE duduclaw.batches SET accepted = accepted + 1;

    WITH given AS MATERIALIZED (
        SELECT * FROM ROWS FROM (json_to_recordset(batch) AS (
            id text, credential text, chat text, sender text, message text, kind text,
            received_at double precision, content text, unsends text, record jsonb
        )) WITH ORDINALITY
    ), stored AS (
        INSERT INTO duduclaw.events (id, credential, chat, sender, message, kind, received_at, content, record)
        SELECT id, credential, chat, sender, message, kind, received_at, decode(content, 'base64'), record
        FROM given ORDER BY ordinality
        ON CONFLICT (id) DO NOTHING RETURNING id, credential, message
    ), noted AS (
        INSERT INTO duduclaw.unsent SELECT unsends FROM given WHERE unsends IS NOT NULL ON CONFLICT DO NOTHING
    )
    SELECT array_agg(id), array_agg(DISTINCT credential), ARRAY(
        SELECT id FROM stored s
            WHERE (SELECT true FROM duduclaw.unsent u WHERE u.message = s.message)
            OR message IN (SELECT unsends FROM given WHERE unsends IS NOT NULL)
        UNION ALL
        SELECT e.id FROM given g CROSS JOIN LATERAL (
            SELECT id FROM duduclaw.events WHERE chat = g.chat AND finished_at IS NULL AND message = g.unsends
            OFFSET 0
        ) e WHERE g.unsends IS NOT NULL
    ) INTO new_ids, credentials, unsent_ids FROM stored;

    IF cardinality(unsent_ids) > 0 THEN
        PERFORM duduclaw.erase(unsent_ids, 'unsent');
    END IF;
    PERFORM pg_notify('duduclaw_events', credential) FROM unnest(credentials) credential;
    RETURN coalesce(new_ids, '{}');
END $$;

-- Renews a host's leases, and gives it those that it may have. `known` maps each credential that it wants to
-- the epoch in which its inbox last served that account, or to 0.
CREATE FUNCTION duduclaw.lease(
    host_id text, host_name text, call_number bigint, seconds double precision, known jsonb, take_over boolean
) RETURNS TABLE (credential text, held boolean, epoch bigint, previous_epoch bigint) LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    wanted text[] := ARRAY(SELECT jsonb_object_keys(known));
    gained text[];
BEGIN
    PERFORM duduclaw.require_durable();
    -- No lease changes hands while any host's `exchange` is in progress.
    PERFORM pg_advisory_xact_lock('duduclaw.leases'::regclass::oid::bigint);
    INSERT INTO duduclaw.hosts AS h
        VALUES (host_id, host_name, wanted, call_number, clock_timestamp() + make_interval(secs => seconds))
        ON CONFLICT (id) DO UPDATE SET credentials = wanted, call = call_number, expires_at = excluded.expires_at
        WHERE h.call < call_number;
    IF NOT FOUND THEN
        RAISE 'a later call has been made' USING ERRCODE = 'DD002';
    END IF;
    INSERT INTO duduclaw.leases (credential) SELECT unnest(wanted) ON CONFLICT DO NOTHING;
    UPDATE duduclaw.leases SET host = NULL WHERE host = host_id AND credential <> ALL (wanted);

    WITH changed AS (
        UPDATE duduclaw.leases l
        SET host = host_id, previous_epoch = epoch, epoch = greatest(epoch, (known ->> credential)::bigint) + 1
        WHERE credential = ANY (wanted) AND host IS DISTINCT FROM host_id AND (
            host IS NULL
            -- The same inbox after a restart need not wait for its own lease to expire.
            OR epoch = (known ->> credential)::bigint
            OR (take_over AND (SELECT expires_at FROM duduclaw.hosts WHERE id = l.host) < clock_timestamp())
        ) RETURNING credential
    ) SELECT array_agg(credential) INTO gained FROM changed;
    IF gained IS NOT NULL THEN
        UPDATE duduclaw.events SET taken = false WHERE finished_at IS NULL AND taken AND credential = ANY (gained);
    END IF;

    RETURN QUERY SELECT credential, host IS NOT DISTINCT FROM host_id, epoch, previous_epoch
        FROM duduclaw.leases WHERE credential = ANY (wanted);
END $$;

-- The fence. It stores a host's records only if the host still holds every lease in `epochs`, and then
-- returns the oldest events that the host has yet to take.
CREATE FUNCTION duduclaw.exchange(
    host_id text, call_number bigint, seconds double precision, epochs jsonb, records json, most integer
) RETURNS SETOF duduclaw.events LANGUAGE plpgsql AS $$
DECLARE
    given record;
BEGIN
    PERFORM duduclaw.require_durable();
    PERFORM pg_advisory_xact_lock_shared('duduclaw.leases'::regclass::oid::bigint);
    -- This write also makes the call wait until the synchronous replica has all that the call returns.
    UPDATE duduclaw.hosts SET call = call_number, expires_at = clock_timestamp() + make_interval(secs => seconds)
        WHERE id = host_id AND call < call_number;
    IF NOT FOUND OR EXISTS (
        SELECT FROM jsonb_each_text(epochs) claimed WHERE NOT EXISTS (
            SELECT FROM duduclaw.leases
            WHERE credential = claimed.key AND host = host_id AND epoch = claimed.value::bigint)
    ) THEN
        RAISE 'the lease has passed to another host' USING ERRCODE = 'DD002';
    END IF;

    -- One by one, so that the plan is always a lookup by id, however small the table was when it was made.
    FOR given IN SELECT * FROM json_to_recordset(records) AS (id text, record jsonb, answer text) LOOP
        UPDATE duduclaw.events SET
            record = given.record, epoch = (epochs ->> credential)::bigint, taken = true,
            finished_at = CASE WHEN given.record IS NULL THEN coalesce(finished_at, now()) END,
            content = CASE WHEN given.record IS NOT NULL THEN content END,
            sender = CASE WHEN given.record IS NOT NULL THEN sender ELSE '' END,
            answer = CASE WHEN erased IS NULL THEN decode(given.answer, 'base64') END
        WHERE id = given.id AND epochs ? credential;
    END LOOP;

    -- There is no cursor: an event is offered until a record shows that it was taken, so none can be skipped.
    RETURN QUERY SELECT e.* FROM jsonb_object_keys(epochs) account CROSS JOIN LATERAL (
        SELECT * FROM duduclaw.events WHERE credential = account COLLATE "C" AND NOT taken ORDER BY seq LIMIT most
    ) e ORDER BY seq LIMIT most;
END $$;

-- Erases the text of one person's events. Returns how many had any.
CREATE FUNCTION duduclaw.forget(person text) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    ids text[];
BEGIN
    PERFORM duduclaw.require_durable();
    UPDATE duduclaw.batches SET accepted = accepted;
    ids := ARRAY(SELECT id FROM duduclaw.events
        WHERE finished_at IS NULL AND sender = person AND (content IS NOT NULL OR answer IS NOT NULL));
    PERFORM duduclaw.erase(ids, 'forgotten');
    UPDATE duduclaw.events SET sender = '' WHERE finished_at IS NULL AND sender = person;
    RETURN cardinality(ids);
END $$;

-- The 24-hour rule, and the end of deduplication. Returns whether there is more to do.
CREATE FUNCTION duduclaw.expire(received_before double precision, days integer, most integer)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    kept_since timestamptz := now() - make_interval(days => days);
    ids text[] := ARRAY(
        SELECT id FROM duduclaw.events WHERE finished_at IS NULL AND received_at < received_before
        AND (content IS NOT NULL OR answer IS NOT NULL) LIMIT most FOR UPDATE SKIP LOCKED);
    deleted integer;
BEGIN
    PERFORM duduclaw.erase(ids, 'expired');
    DELETE FROM duduclaw.events WHERE id = ANY (ARRAY(
        SELECT id FROM duduclaw.events WHERE finished_at < kept_since LIMIT most FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS deleted = ROW_COUNT;
    -- No host will ever finish the events of a channel secret that has been replaced.
    DELETE FROM duduclaw.events e WHERE finished_at IS NULL AND to_timestamp(received_at) < kept_since
        AND NOT EXISTS (SELECT FROM duduclaw.leases l WHERE l.credential = e.credential AND host IS NOT NULL);
    DELETE FROM duduclaw.unsent WHERE at < kept_since;
    DELETE FROM duduclaw.hosts WHERE expires_at < kept_since;
    RETURN most IN (cardinality(ids), deleted);
END $$;
