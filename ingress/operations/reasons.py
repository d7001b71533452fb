"""What each state and reason code means, in plain words."""

from ingress.platform.translations import Language, Phrase

STATES = {
    "ready": Phrase("已收下，等待處理。", "Accepted, and waiting for its turn."),
    "claimed": Phrase("worker 已領取，回合尚未開始。", "A worker has it; its turn has not begun."),
    "dispatching": Phrase(
        "回合執行中，或正在送出回覆。", "Its turn is running, or its answer is being sent."
    ),
    "completed": Phrase("已處理完畢。", "Done."),
    "failed_before_dispatch": Phrase("確定沒有執行，不擋後面的訊息。", "It never ran. The chat goes on."),
    "undelivered": Phrase(
        "回合已執行，回覆沒有送達，不擋後面的訊息。", "The turn ran, and no answer arrived. The chat goes on."
    ),
    "uncertain": Phrase(
        "回合可能已執行，沒有送達回執；同對話後面的訊息都在等。",
        "The turn may have run, and there is no receipt. The chat waits for you.",
    ),
    "quarantined": Phrase("已隔離；同對話後面的訊息都在等。", "Held back. The chat waits for you."),
    "closed": Phrase("已結案，內容已刪除。", "Closed, and its text erased."),
    "merged": Phrase(
        "併入前一則訊息一起回覆；處理那一則即可。", "Answered together with the message before it."
    ),
}

REASONS = {
    # Waiting, and tried again without anybody's help
    "runtime_unavailable": Phrase(
        "連不上模型或 bot，回合沒有開始；會自動再試。",
        "The model or bot could not be reached, so no turn began. It is tried again by itself.",
    ),
    "attachment_not_ready": Phrase(
        "LINE 還無法提供附件；會自動再試。",
        "LINE cannot hand over the attachment yet. It is tried again by itself.",
    ),
    "delivery_retry": Phrase(
        "LINE 暫時沒有收下回覆；保存的回覆會自動再送。",
        "LINE did not take the answer just now. The saved answer is sent again by itself.",
    ),
    "delivery_interrupted": Phrase(
        "送出途中 worker 中止；保存的回覆會自動再送，不會重複顯示。",
        "The worker ended while sending. The saved answer is sent again, and cannot show twice.",
    ),
    "employee_paused": Phrase(
        "負責的 AI 員工目前不接收訊息；恢復後會自動處理。",
        "Its employee takes no messages for now. It runs by itself once the employee does.",
    ),
    "event_damaged": Phrase(
        "保存的內容已損毀，無法讀取。", "What was stored of it is damaged, and cannot be read."
    ),
    # Settings
    "snapshot_unavailable": Phrase(
        "收件後讀不到設定，無法決定交給誰。",
        "The settings could not be read after it arrived, so it was given to nobody.",
    ),
    "revalidation_unavailable": Phrase(
        "執行或送出前讀不到設定，無法確認授權。",
        "The settings could not be read for the check before running or sending.",
    ),
    "account_route_authorization_changed": Phrase(
        "等待期間憑證、路由或權限變了，不會用新設定處理舊訊息。",
        "Its credentials, route or permissions changed while it waited. It will not run under the new ones.",
    ),
    "authorization_changed_before_delivery": Phrase(
        "回合開始後憑證、路由或權限變了，回覆沒有送出。",
        "Its credentials, route or permissions changed after the turn began, so the answer was kept back.",
    ),
    "line_disabled": Phrase(
        "送出前 line_enabled 被關閉，回覆沒有送出。", "line_enabled was off when the answer was ready to go."
    ),
    "payload_retention_expired": Phrase(
        "等待超過 24 小時，訊息內容已刪除。", "It waited more than 24 hours, and its text has been erased."
    ),
    "restored_from_backup": Phrase(
        "從備份還原；原裝置可能已經處理過。",
        "It comes from a backup. The original machine may have handled it.",
    ),
    # Refused before the turn
    "late_reply_expired": Phrase(
        "回覆期限已過，而設定為不改用 Push。", 'The reply token had expired, and line_late_reply is "fail".'
    ),
    "redelivered_reply_token_not_used": Phrase(
        "這是 LINE 重送的事件，不使用它的 reply token，而設定為不改用 Push。",
        'LINE redelivered it, so its reply token is not tried, and line_late_reply is "fail".',
    ),
    "budget_exceeded": Phrase("這位 AI 員工的預算已用完。", "The employee had used up its budget."),
    "sender_rate_limited": Phrase(
        "發話者超過每小時的回合上限。", "The sender was past the limit of turns an hour."
    ),
    "conversation_halted": Phrase("對話已被 !STOP 暫停。", "The conversation was halted with !STOP."),
    # The turn
    "turn_failed": Phrase("回合失敗或逾時。", "The turn failed or timed out."),
    "turn_interrupted": Phrase(
        "回合被停機或 !STOP 中斷。", "The turn was cut short by a stop of the service, or by !STOP."
    ),
    "worker_lost": Phrase("處理途中 worker 行程消失。", "The worker process died while it had the event."),
    "lease_expired": Phrase(
        "worker 超過 90 秒沒有續租。", "The worker did not renew its lease for 90 seconds."
    ),
    "internal_error": Phrase(
        "服務本身發生錯誤；位置記在日誌的 job_failed。",
        "A fault in the service. The log's job_failed line has the place.",
    ),
    # Delivery
    "awaiting_pickup": Phrase(
        "回覆已保存，使用者按下按鈕或再傳訊息時免費送出。",
        "The answer is saved, and goes out free when the user taps the button or writes again.",
    ),
    "pickup_expired": Phrase(
        "24 小時內沒有人領取，回覆已刪除。",
        "Nobody collected the answer within 24 hours, and it has been erased.",
    ),
    "push_quota_exceeded": Phrase(
        "本月 Push 額度已用完；保存的回覆會在使用者下一則訊息時免費送出。",
        "The month's Push quota is used up. The saved answer goes out free if the user writes again.",
    ),
    "reply_token_invalid": Phrase(
        "LINE 拒絕了 reply token，而設定為不改用 Push。",
        'LINE refused the reply token, and line_late_reply is "fail".',
    ),
    "reply_too_long": Phrase(
        "回覆超過一次 Reply 的容量，而設定為不改用 Push；使用者只收到前段。",
        'The answer did not fit one Reply, and line_late_reply is "fail". The user has its first part.',
    ),
    "reply_rejected": Phrase("LINE 拒收這則 Reply。", "LINE refused the Reply."),
    "push_rejected": Phrase("LINE 拒收這則 Push。", "LINE refused the Push."),
    "line_unreachable": Phrase(
        "約十分鐘都連不上 LINE 或被限速；確定沒有送出。",
        "LINE was unreachable or rate-limiting for about ten minutes. Nothing was sent.",
    ),
    "reply_delivery_uncertain": Phrase(
        "Reply 送出時連線中斷，使用者可能已經收到。",
        "The Reply was interrupted. The user may have the answer.",
    ),
    "push_delivery_uncertain": Phrase(
        "Push 多次送出都沒有回應，使用者可能已經收到。",
        "The Push got no response, however often it was repeated. The user may have the answer.",
    ),
    "pickup_delivery_uncertain": Phrase(
        "回覆隨另一則訊息送出時中斷，使用者可能已經收到。",
        "The answer was interrupted while riding on another message's Reply. The user may have it.",
    ),
    "forwarded_late": Phrase(
        "交給 bot 時 reply token 已過期，bot 自己的回覆應已失敗。",
        "The bot got it after the reply token had expired, so the bot's own reply will have failed.",
    ),
    # Done without an answer
    "access_denied": Phrase(
        "access.toml 不允許這位發話者或對話。", "access.toml does not let this sender or chat in."
    ),
    "pairing_required": Phrase("發話者尚未配對。", "The sender has not paired."),
    "not_mentioned": Phrase(
        "群組設為 mention_only，訊息沒有提及 bot。", "mention_only is on, and nobody was called."
    ),
    "nothing_to_answer": Phrase("這種事件不需要回覆。", "This kind of event needs no answer."),
    "empty_answer": Phrase(
        "回合的回覆是空的，沒有送出任何東西。", "The turn's answer was empty, so nothing was sent."
    ),
    "attachment_unreadable": Phrase(
        "AI 員工讀不懂這種附件。", "The employee cannot read this kind of attachment."
    ),
    "attachment_too_large": Phrase("附件超過 20 MiB。", "The attachment is over 20 MiB."),
    "attachment_unavailable": Phrase("附件無法下載或保存。", "The attachment could not be fetched or saved."),
    "pickup_tap": Phrase("使用者按了領取回覆的按鈕。", "The user tapped the button that collects an answer."),
    "halt_applied": Phrase("!STOP 已暫停這個對話。", "!STOP halted the conversation."),
    "resume_applied": Phrase("!RESUME 已恢復這個對話。", "!RESUME resumed the conversation."),
    "decision_applied": Phrase("使用者的決定已生效。", "The user's decision took effect."),
    "decision_unknown_request": Phrase(
        "沒有可由這位使用者決定的這筆請求。", "It named no request that this user may decide."
    ),
    "decision_no_longer_pending": Phrase(
        "請求已經決定過或已失效。", "The request had been decided, or had lapsed."
    ),
    "decision_wrong_kind": Phrase(
        "回覆方式和請求的種類不符。", "It was the wrong kind of answer for the request."
    ),
    # Closed
    "operator_closed": Phrase("管理者已結案。", "An operator closed it."),
    "retention_closed": Phrase(
        "超過 retention_days，由系統結案。", "It was closed for being older than retention_days."
    ),
    "unsent": Phrase(
        "使用者收回了訊息；可能引用它的回覆已刪除。",
        "The user unsent a message, and any answer that may quote it was erased.",
    ),
}


def explain(language: Language, status: str, reason: str | None) -> str:
    """The cause, and then where that leaves the event."""
    phrases = (REASONS.get(reason or ""), STATES.get(status))
    return (" " if language == "en" else "").join(phrase(language) for phrase in phrases if phrase)
