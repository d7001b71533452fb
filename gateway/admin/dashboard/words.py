"""What the pages call states, actions and problems."""

from ingress.inbox.states import EXPECTED
from ingress.platform.translations import Language, Phrase

# With the tone in which each is drawn.
STATES = {
    "uncertain": (Phrase("結果不明", "Uncertain"), "bad"),
    "quarantined": (Phrase("已隔離", "Quarantined"), "bad"),
    "undelivered": (Phrase("未送達", "Undelivered"), "warn"),
    "failed_before_dispatch": (Phrase("未執行", "Never ran"), "warn"),
    "ready": (Phrase("等待中", "Ready"), "busy"),
    "claimed": (Phrase("已領取", "Claimed"), "busy"),
    "dispatching": (Phrase("執行中", "Dispatching"), "busy"),
    "completed": (Phrase("已完成", "Completed"), "good"),
    "merged": (Phrase("已合併", "Merged"), "quiet"),
    "closed": (Phrase("已結案", "Closed"), "quiet"),
}
# The safest first, each with what it does.
ACTIONS = {
    "resend": (
        Phrase("補送", "Resend"),
        Phrase("送出保存的回覆，不重跑回合。", "Send the saved answer. No new turn runs."),
    ),
    "retry": (
        Phrase("重試", "Retry"),
        Phrase(
            "回合沒有執行過，重新排入不會重複任何事。",
            "Put it back in line. It never ran, so nothing repeats.",
        ),
    ),
    "rerun": (
        Phrase("重新執行", "Rerun"),
        Phrase(
            "再跑一次回合。使用者可能收到重複回覆，工具可能重複觸發。",
            "Run the turn again. The user may be answered twice, and tools may act twice.",
        ),
    ),
    "close": (
        Phrase("結案", "Close"),
        Phrase(
            "不回覆。保留紀錄，刪除訊息內容；無法復原。", "Leave it unanswered and erase its text, for good."
        ),
    ),
}
CONSENTS = {
    "close": Phrase("結案", "Closed"),
    "retry": Phrase("同意重試", "Retry allowed"),
    "rerun": Phrase("同意重新執行", "Rerun allowed"),
    "resend": Phrase("同意補送", "Resend allowed"),
    "repeat": Phrase("自動重跑", "Repeated by itself"),
}
ROLES = {
    "admin": Phrase("管理者", "Admin"),
    "manager": Phrase("主管", "Manager"),
    "employee": Phrase("員工", "Employee"),
}
PROBLEMS = {
    "line_disabled": Phrase(
        "line_enabled 已關閉：webhook 一律回 503，不派工。",
        "line_enabled is off: webhooks get 503 and nothing runs.",
    ),
    "no_credentials": Phrase("沒有可用的 LINE 憑證。", "There are no usable LINE credentials."),
    "settings_unreadable": Phrase(
        "讀不到設定，已停止派工；請執行 duduclaw doctor。",
        "The settings cannot be read, so nothing runs. Run duduclaw doctor.",
    ),
    "inbox_unavailable": Phrase(
        "收件匣無法寫入；請檢查磁碟。", "The inbox cannot be written. Check the disk."
    ),
    "inbox_moved": Phrase(
        "收件匣的檔案被刪除、搬走或換掉了；請放回檔案或還原備份，再重啟服務。",
        "The inbox's files were deleted, moved or replaced. Put them back or restore a backup, and restart.",
    ),
    "database_missing": Phrase(
        "sessions.db 或 users.db 不見了；請執行 duduclaw doctor。",
        "sessions.db or users.db is gone. Run duduclaw doctor.",
    ),
    "settings_incomplete": Phrase(
        "有帳號或 AI 員工的設定無法使用；請執行 duduclaw doctor。",
        "The settings of an account or an employee cannot be used. Run duduclaw doctor.",
    ),
    "claims_failing": Phrase(
        "worker 無法領取事件；請在日誌找 claim_failed。",
        "A worker cannot claim events. Look for claim_failed in the log.",
    ),
    "scheduler_failing": Phrase(
        "排程器有一項工作一再失敗；請在日誌找 duty_failed。",
        "A task of the scheduler keeps failing. Look for duty_failed in the log.",
    ),
    "webhook_down": Phrase("接收 webhook 的程序沒有在執行。", "The webhook process is not running."),
    "admin_down": Phrase("管理程序沒有在執行。", "The admin process is not running."),
    "relay_down": Phrase("relay 用戶端沒有在執行。", "The relay client is not running."),
    "relay_disconnected": Phrase("relay 用戶端沒有連上。", "The relay client is not connected."),
    "workers_down": Phrase("沒有任何 worker 在執行。", "No worker is running."),
    "decision_down": Phrase("決策 worker 沒有在執行。", "The decision worker is not running."),
    "scheduler_down": Phrase("排程器沒有在執行。", "The scheduler is not running."),
}
DONE = {
    "saved": Phrase("已儲存。", "Saved."),
    "applied": Phrase("已套用。", "Applied."),
    "password": Phrase("密碼已變更，請重新登入。", "Your password is changed. Sign in again."),
    "approved": Phrase(
        "已核准。請在 30 分鐘內再執行一次同一個指令，才會套用。",
        "Approved. It is applied when the same command runs again, within 30 minutes.",
    ),
    "denied": Phrase("已拒絕。", "Denied."),
}
_UNITS = (
    (2 * 86400, 86400, Phrase("{n} 天", "{n} d")),
    (3600, 3600, Phrase("{n} 小時", "{n} h")),
    (120, 60, Phrase("{n} 分鐘", "{n} min")),
    (0, 1, Phrase("{n} 秒", "{n} s")),
)


def tone(status: str, reason: str | None) -> str:
    return "quiet" if reason in EXPECTED else STATES[status][1]


def duration(language: Language, seconds: float) -> str:
    seconds = max(0, seconds)
    amount, phrase = next((seconds / unit, phrase) for least, unit, phrase in _UNITS if seconds >= least)
    return phrase(language, n=f"{round(amount, 1):g}" if seconds < 1 else int(amount))
