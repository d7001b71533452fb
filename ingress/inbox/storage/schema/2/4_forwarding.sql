-- What else LINE's request held, for a receiver that is given the event. It is a JSON object with
-- "origin" (the scheme and host) and "fields" (the envelope's fields that we do not know).
ALTER TABLE ingress_payload ADD COLUMN request BLOB;
