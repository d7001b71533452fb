-- Set when the answer is only a notice that an attachment cannot be used: the reason that the event completes with.
ALTER TABLE ingress_answers ADD COLUMN completed_reason TEXT;
