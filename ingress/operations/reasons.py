"""What each state and reason code means, in plain words."""

from ingress.platform.translations import Language, OperatorText

STATES = {
    "ready": OperatorText("Accepted, and waiting for its turn."),
    "claimed": OperatorText("A worker has it; its turn has not begun."),
    "dispatching": OperatorText("Its turn is running, or its answer is being sent."),
    "completed": OperatorText("Done."),
    "failed_before_dispatch": OperatorText("It never ran. The chat goes on."),
    "undelivered": OperatorText("The turn ran, and no answer arrived. The chat goes on."),
    "uncertain": OperatorText("The turn may have run, and there is no receipt. The chat waits for you."),
    "quarantined": OperatorText("Held back. The chat waits for you."),
    "closed": OperatorText("Closed, and its text erased."),
    "merged": OperatorText("Answered together with the message before it."),
}

REASONS = {
    # Waiting, and tried again without anybody's help
    "runtime_unavailable": OperatorText(
        "The model or bot could not be reached, so no turn began. It is tried again by itself."
    ),
    "attachment_not_ready": OperatorText(
        "LINE cannot hand over the attachment yet. It is tried again by itself."
    ),
    "delivery_retry": OperatorText(
        "LINE did not take the answer just now. The saved answer is sent again by itself."
    ),
    "delivery_interrupted": OperatorText(
        "The worker ended while sending. The saved answer is sent again, and cannot show twice."
    ),
    "employee_paused": OperatorText(
        "Its employee takes no messages for now. It runs by itself once the employee does."
    ),
    "event_damaged": OperatorText("What was stored of it is damaged, and cannot be read."),
    # Settings
    "snapshot_unavailable": OperatorText(
        "The settings could not be read after it arrived, so it was given to nobody."
    ),
    "revalidation_unavailable": OperatorText(
        "The settings could not be read for the check before running or sending."
    ),
    "account_route_authorization_changed": OperatorText(
        "Its credentials, route or permissions changed while it waited. It will not run under the new ones."
    ),
    "authorization_changed_before_delivery": OperatorText(
        "Its credentials, route or permissions changed after the turn began, so the answer was kept back."
    ),
    "line_disabled": OperatorText("line_enabled was off when the answer was ready to go."),
    "payload_retention_expired": OperatorText("It waited more than 24 hours, and its text has been erased."),
    "restored_from_backup": OperatorText("It comes from a backup. The original machine may have handled it."),
    # Refused before the turn
    "late_reply_expired": OperatorText('The reply token had expired, and line_late_reply is "fail".'),
    "redelivered_reply_token_not_used": OperatorText(
        'LINE redelivered it, so its reply token is not tried, and line_late_reply is "fail".'
    ),
    "budget_exceeded": OperatorText("The employee had used up its budget."),
    "sender_rate_limited": OperatorText("The sender was past the limit of turns an hour."),
    "conversation_halted": OperatorText("The conversation was halted with !STOP."),
    # The turn
    "turn_failed": OperatorText("The turn failed or timed out."),
    "turn_interrupted": OperatorText("The turn was cut short by a stop of the service, or by !STOP."),
    "worker_lost": OperatorText("The worker process died while it had the event."),
    "lease_expired": OperatorText("The worker did not renew its lease for 90 seconds."),
    "internal_error": OperatorText("A fault in the service. The log's job_failed line has the place."),
    # Delivery
    "awaiting_pickup": OperatorText(
        "The answer is saved, and goes out free when the user taps the button or writes again."
    ),
    "pickup_expired": OperatorText("Nobody collected the answer within 24 hours, and it has been erased."),
    "push_quota_exceeded": OperatorText(
        "The month's Push quota is used up. The saved answer goes out free if the user writes again."
    ),
    "reply_token_invalid": OperatorText('LINE refused the reply token, and line_late_reply is "fail".'),
    "reply_too_long": OperatorText(
        'The answer did not fit one Reply, and line_late_reply is "fail". The user has its first part.'
    ),
    "reply_rejected": OperatorText("LINE refused the Reply."),
    "push_rejected": OperatorText("LINE refused the Push."),
    "line_unreachable": OperatorText(
        "LINE was unreachable or rate-limiting for about ten minutes. Nothing was sent."
    ),
    "reply_delivery_uncertain": OperatorText("The Reply was interrupted. The user may have the answer."),
    "push_delivery_uncertain": OperatorText(
        "The Push got no response, however often it was repeated. The user may have the answer."
    ),
    "pickup_delivery_uncertain": OperatorText(
        "The answer was interrupted while riding on another message's Reply. The user may have it."
    ),
    "forwarded_late": OperatorText(
        "The bot got it after the reply token had expired, so the bot's own reply will have failed."
    ),
    # Done without an answer
    "access_denied": OperatorText("access.toml does not let this sender or chat in."),
    "pairing_required": OperatorText("The sender has not paired."),
    "not_mentioned": OperatorText("mention_only is on, and nobody was called."),
    "nothing_to_answer": OperatorText("This kind of event needs no answer."),
    "empty_answer": OperatorText("The turn's answer was empty, so nothing was sent."),
    "attachment_unreadable": OperatorText("The employee cannot read this kind of attachment."),
    "attachment_too_large": OperatorText("The attachment is over 20 MiB."),
    "attachment_unavailable": OperatorText("The attachment could not be fetched or saved."),
    "pickup_tap": OperatorText("The user tapped the button that collects an answer."),
    "halt_applied": OperatorText("!STOP halted the conversation."),
    "resume_applied": OperatorText("!RESUME resumed the conversation."),
    "decision_applied": OperatorText("The user's decision took effect."),
    "decision_unknown_request": OperatorText("It named no request that this user may decide."),
    "decision_no_longer_pending": OperatorText("The request had been decided, or had lapsed."),
    "decision_wrong_kind": OperatorText("It was the wrong kind of answer for the request."),
    # Closed
    "operator_closed": OperatorText("An operator closed it."),
    "retention_closed": OperatorText("It was closed for being older than retention_days."),
    "unsent": OperatorText("The user unsent a message, and any answer that may quote it was erased."),
}


def explain(language: Language, status: str, reason: str | None) -> str:
    """The cause, and then where that leaves the event."""
    phrases = (REASONS.get(reason or ""), STATES.get(status))
    return (" " if language == "en" else "").join(phrase(language) for phrase in phrases if phrase)
