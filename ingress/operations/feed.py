"""The wording of the activity feed and of alerts. It holds counts, codes and short ids, and nothing else."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from ingress.operations.reasons import REASONS
from ingress.platform.translations import Language, Phrase

HEADLINES = {
    "channel_ingress_uncertain": Phrase(
        "{count} 則 LINE 事件結果不明（uncertain），對話在等你處理",
        "{count} LINE event(s) uncertain, with the chat waiting for you",
    ),
    "channel_ingress_quarantined": Phrase(
        "{count} 則 LINE 事件被隔離（quarantined），對話在等你處理",
        "{count} LINE event(s) quarantined, with the chat waiting for you",
    ),
    "channel_ingress_undelivered": Phrase(
        "{count} 則 LINE 事件的回覆沒有送達（undelivered）", "{count} LINE event(s) undelivered"
    ),
    "channel_ingress_late_reply_failed": Phrase(
        "{count} 則 LINE 事件逾期，沒有執行（failed_before_dispatch）",
        "{count} LINE event(s) too late to run (failed_before_dispatch)",
    ),
    "channel_ingress_turn_refused": Phrase(
        "{count} 則 LINE 事件被拒絕執行（failed_before_dispatch）",
        "{count} LINE event(s) refused a turn (failed_before_dispatch)",
    ),
    "channel_ingress_restored_held": Phrase(
        "還原後暫停了 {count} 則 LINE 事件（quarantined）",
        "{count} LINE event(s) held after a restore (quarantined)",
    ),
    "channel_ingress_stuck": Phrase(
        "{count} 個 LINE 對話等待超過 stuck_alert_minutes",
        "{count} LINE chat(s) waiting longer than stuck_alert_minutes",
    ),
    "channel_ingress_forwarded_late": Phrase(
        "{count} 則 LINE 事件太晚交給 bot", "{count} LINE event(s) reached the bot late"
    ),
    "channel_ingress_budget": Phrase(
        "AI 員工超出預算，但 hard_stop 已關閉，仍繼續回覆",
        "An employee is over its budget, and goes on answering because hard_stop is off",
    ),
    "channel_ingress_pickup_expired": Phrase(
        "{count} 則保存的回覆 24 小時內沒有人領取，已刪除",
        "{count} saved answer(s) erased, uncollected after 24 hours",
    ),
    "channel_ingress_capacity": Phrase("收件匣的空間需要注意", "The inbox needs room"),
    "channel_ingress_unavailable": Phrase(
        "收件匣無法寫入：webhook 會得到 503，也不會回覆任何訊息",
        "The inbox cannot be written: webhooks get 503, and nobody is answered",
    ),
    "channel_ingress_quota": Phrase("LINE 的 Push 額度需要注意", "LINE's Push quota needs attention"),
    "backup_failed": Phrase("排程備份失敗：{cause}", "The scheduled backup failed: {cause}"),
    "relay_line_rejected": Phrase(
        "經 relay 送來的 LINE 事件沒有被收下，LINE 不會重送",
        "A LINE webhook from the relay was not accepted, and LINE will not send it again",
    ),
}
# The causes that are not an event's reason code.
CAUSES = {
    "capacity_exceeded": Phrase(
        "資料庫加 WAL 已有 {megabytes} MB，超過 capacity_alert_mb。",
        "The database and its WAL take {megabytes} MB, which is over capacity_alert_mb.",
    ),
    "disk_nearly_full": Phrase(
        "磁碟只剩 {megabytes} MB；用完後 webhook 會得到 503。",
        "The disk has {megabytes} MB left. When it is full, webhooks get 503.",
    ),
    "inbox_moved": Phrase(
        "它的檔案在服務執行時被刪除、搬走或換掉了。請放回檔案或還原備份，再重啟服務。",
        "Its files were deleted, moved or replaced while the service ran. "
        "Put them back or restore a backup, and restart the service.",
    ),
    "inbox_unavailable": Phrase(
        "可能被其他程式鎖住，或磁碟有問題。請執行 duduclaw doctor。",
        "Another program may have locked it, or the disk may be failing. Run duduclaw doctor.",
    ),
    "quota_low": Phrase(
        "帳號 {account} 本月的 {limit} 則只剩 {remaining} 則。",
        "Account {account} has {remaining} of this month's {limit} messages left.",
    ),
    "quota_exhausted": Phrase(
        "帳號 {account} 本月的 {limit} 則已用完。",
        "Account {account} has used all {limit} of this month's messages.",
    ),
    "line_paused": Phrase("服務已暫停或停用。", "The service is paused or switched off."),
    "waiting": Phrase("worker 都在忙，或回合還沒結束。", "The workers are busy, or a turn is still running."),
}
_SUPPLEMENT = Phrase("補充：", "Since the last report: ")
_EVENTS = Phrase("事件：{ids}", "Events: {ids}")
_WHAT_NOW = Phrase(
    "請用 `duduclaw ops channel-ingress list` 或儀表板檢視；指令列的變更要在儀表板的待辦核准。",
    "See `duduclaw ops channel-ingress list` or the dashboard, where its changes are approved.",
)
_MORE = Phrase("另有 {count} 筆，見儀表板的活動紀錄。", "And {count} more, in the dashboard's activity feed.")
_MERGED = Phrase("併入的訊息：{ids}", "Merged into them: {ids}")


def summary(language: Language, kind: str, metadata: Mapping[str, Any]) -> str:
    values: dict[str, Any] = defaultdict(lambda: "?", metadata)
    stop, space = (".", " ") if language == "en" else ("。", "")

    def worded(phrase: Phrase) -> str:
        return (phrase.en if language == "en" else phrase.zh).format_map(values)

    if kind not in HEADLINES:
        facts = ", ".join(f"{key}={value}" for key, value in metadata.items())
        return kind.replace("_", " ") + (f": {facts}" if facts else "")
    reason = metadata.get("reason") or metadata.get("outcome")
    sentences = [worded(HEADLINES[kind]) + (f" [{reason}]" if reason else "") + stop]
    if cause := CAUSES.get(reason or "") or REASONS.get(reason or ""):
        sentences.append(worded(cause))
    for label, key in ((_EVENTS, "ingress_ids"), (_MERGED, "merged_ids")):
        if ids := metadata.get(key):
            sentences.append(label(language, ids=", ".join(ids)) + stop)
    return (_SUPPLEMENT(language) if metadata.get("supplement") else "") + space.join(sentences)


def notification(language: Language, summaries: list[str]) -> str:
    """Short enough for one LINE message, and for the 2,000 characters of a chat webhook."""
    shown, rest = summaries[:3], len(summaries) - 3
    return "\n".join([*shown, *([_MORE(language, count=rest)] if rest > 0 else []), _WHAT_NOW(language)])
