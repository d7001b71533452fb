"""The wording of the activity feed and of alerts. It holds counts, codes and short ids, and nothing else."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from ingress.inbox.lifecycle import REASON_BY_CODE
from ingress.inbox.outage_causes import Cause
from ingress.operations import changed_settings
from ingress.platform.translations import Language, OperatorText

HEADLINES = {
    "channel_ingress_uncertain": OperatorText(
        "{count} LINE event(s) uncertain, with the chat waiting for you"
    ),
    "channel_ingress_quarantined": OperatorText(
        "{count} LINE event(s) quarantined, with the chat waiting for you"
    ),
    "channel_ingress_undelivered": OperatorText("{count} LINE event(s) undelivered"),
    "channel_ingress_late_reply_failed": OperatorText(
        "{count} LINE event(s) too late to run (failed_before_dispatch)"
    ),
    "channel_ingress_turn_refused": OperatorText(
        "{count} LINE event(s) refused a turn (failed_before_dispatch)"
    ),
    "channel_ingress_restored_held": OperatorText("{count} LINE event(s) held after a restore (quarantined)"),
    "channel_ingress_stuck": OperatorText("{count} LINE chat(s) waiting longer than stuck_alert_minutes"),
    "channel_ingress_waiting": OperatorText("{count} LINE chat(s) cannot be answered for now"),
    "channel_ingress_forwarded_late": OperatorText("{count} LINE event(s) reached the bot late"),
    "channel_ingress_budget": OperatorText(
        "An employee is over its budget, and goes on answering because hard_stop is off"
    ),
    "channel_ingress_pickup_expired": OperatorText(
        "{count} saved answer(s) erased, uncollected after 24 hours"
    ),
    "channel_ingress_runtime_down": OperatorText(
        "The runtime of {agent} is down, and its messages wait: {detail}"
    ),
    "channel_ingress_fallback": OperatorText(
        "A model server of {agent} is down, and another answers in its place: {detail}"
    ),
    "channel_ingress_transcription": OperatorText(
        "A voice note for {agent} could not be transcribed: {detail}"
    ),
    "channel_ingress_handover": OperatorText("Handover to staff in chat {conversation}"),
    "channel_ingress_edge": OperatorText("The edge needs your attention"),
    "channel_ingress_capacity": OperatorText("The inbox needs room"),
    "channel_ingress_unavailable": OperatorText(
        "The inbox cannot be written: webhooks get 503, and nobody is answered"
    ),
    "channel_ingress_quota": OperatorText("LINE's Push quota needs attention"),
    "channel_ingress_copy_behind": OperatorText("Copy {copy} is behind, with {count} event(s) waiting"),
    "channel_ingress_copy_missed": OperatorText("Copy {copy} has missed {count} event(s)"),
    "channel_ingress_token_rejected": OperatorText(
        "Account {account} has no channel token that works, so its messages and answers wait"
    ),
    "channel_ingress_settings": OperatorText("The settings need mending: {cause}"),
    "channel_ingress_replay_finished": OperatorText(
        "A replay has finished: {completed} of {count} event(s) completed"
    ),
    "backup_failed": OperatorText("The scheduled backup failed: {cause}"),
    "relay_line_rejected": OperatorText(
        "A LINE webhook from the relay was not accepted, and LINE will not send it again"
    ),
}
# The causes that are not an event's reason code.
CAUSES = {
    **{cause.value: cause.explanation for cause in Cause},
    "capacity_exceeded": OperatorText(
        "The database and its WAL take {megabytes} MB, which is over capacity_alert_mb."
    ),
    "disk_nearly_full": OperatorText("The disk has {megabytes} MB left. When it is full, webhooks get 503."),
    "inbox_moved": OperatorText(
        "Its files were deleted, moved or replaced while the service ran. "
        "Put them back or restore a backup, and restart the service."
    ),
    "inbox_unavailable": OperatorText(
        "Another program may have locked it, or the disk may be failing. Run duduclaw doctor."
    ),
    "edge_unreachable": OperatorText(
        "Host {host} cannot reach its database, and so answers nobody. Run duduclaw doctor there."
    ),
    "edge_taken_over": OperatorText(
        "Host {host} has taken over {count} account(s) from a host that fell silent. Check that host."
    ),
    "token_refused": OperatorText(
        "LINE refuses the token, or the channel id and secret. Replace it in config.toml."
    ),
    "token_of_another_channel": OperatorText(
        "The token belongs to another channel. Replace it in config.toml."
    ),
    "token_unchecked": OperatorText(
        "The token is new, and LINE has not answered which channel it belongs to."
    ),
    "quota_low": OperatorText("Account {account} has {remaining} of this month's {limit} messages left."),
    "quota_exhausted": OperatorText("Account {account} has used all {limit} of this month's messages."),
    "not_transcribed": OperatorText("Check its server, and [transcription] in the employee's agent.toml."),
    "copy_failing": OperatorText("Its latest request failed: {error}."),
    "copy_slow": OperatorText("Its receiver does not keep up."),
    "copy_expired": OperatorText("They were erased after waiting 24 hours."),
    "keyword": OperatorText("The customer asked for a person, and is waiting."),
    "employee_asked": OperatorText("The AI employee called for staff, and the customer is waiting."),
    "taken_by_staff": OperatorText("A member of staff took it over."),
    "nobody_came": OperatorText(
        "Nobody took it in the dashboard in time, so it went back to the AI employee. "
        "Check that the customer had an answer."
    ),
    "line_paused": OperatorText("The service is paused or switched off."),
    "waiting": OperatorText("The workers are busy, or a turn is still running."),
}
# For when some of the chats have gone on by the time of the alert.
_PAST_HEADLINES = {
    "channel_ingress_uncertain": OperatorText("{count} LINE event(s) became uncertain"),
    "channel_ingress_quarantined": OperatorText("{count} LINE event(s) were quarantined"),
    "channel_ingress_stuck": OperatorText("{count} LINE chat(s) waited longer than stuck_alert_minutes"),
}
_SINCE_THEN = {
    "resolved": OperatorText("{resolved} of them no longer need you."),
    "unblocked": OperatorText("{unblocked} of them still need a decision, but their chats have gone on."),
}
_NAMED_ACCOUNTS = 5
_ACCOUNTS = OperatorText("Accounts: {ids}")
_AND_MORE = OperatorText("{ids}, and {count} more")
_SUPPLEMENT = OperatorText("Since the last report: ")
_EVENTS = OperatorText("Events: {ids}")
_WHAT_NOW = OperatorText(
    "See `duduclaw ops channel-ingress list` or the dashboard, where its changes are approved."
)
_MORE = OperatorText("And {count} more, in the dashboard's activity feed.")
_MERGED = OperatorText("Merged into them: {ids}")


def summary(language: Language, kind: str, metadata: Mapping[str, Any]) -> str:
    values: dict[str, Any] = defaultdict(lambda: "?", metadata)
    stop, space = (".", " ") if language == "en" else ("。", "")

    def worded(phrase: OperatorText) -> str:
        return phrase.format_map(language, values)

    if kind not in HEADLINES:
        facts = ", ".join(f"{key}={value}" for key, value in metadata.items())
        return kind.replace("_", " ") + (f": {facts}" if facts else "")
    reason = metadata.get("reason") or metadata.get("outcome")
    news = [worded(phrase) for key, phrase in _SINCE_THEN.items() if metadata.get(key)]
    headline = _PAST_HEADLINES.get(kind, HEADLINES[kind]) if news else HEADLINES[kind]
    sentences = [worded(headline) + (f" [{reason}]" if reason else "") + stop, *news]
    known = REASON_BY_CODE.get(reason)
    if cause := known.rule.explanation if known else CAUSES.get(reason or ""):
        sentences.append(worded(cause))
    if changed := metadata.get("changed"):
        sentences.append(changed_settings.describe(language, changed))
    accounts, merged = metadata.get("accounts", []), metadata.get("merged_ids", [])
    for label, named, total in (
        (_ACCOUNTS, accounts[:_NAMED_ACCOUNTS], len(accounts)),
        (_EVENTS, metadata.get("ingress_ids", []), metadata.get("count", 0)),
        (_MERGED, merged, len(merged)),
    ):
        if ids := ", ".join(named):
            more = total - len(named)
            listed = _AND_MORE(language, ids=ids, count=more) if more > 0 else ids
            sentences.append(label(language, ids=listed) + stop)
    if link := metadata.get("link"):
        sentences.append(link)
    return (_SUPPLEMENT(language) if metadata.get("supplement") else "") + space.join(sentences)


def notification(language: Language, summaries: list[str], *, for_staff: bool = False) -> str:
    """Short enough for one LINE message, and for the 2,000 characters of a chat webhook."""
    shown, rest = summaries[:3], len(summaries) - 3
    lines = [*shown, _MORE(language, count=rest)] if rest > 0 else shown
    # Staff have no command line, and their alerts link to the chat.
    return "\n".join(lines if for_staff else [*lines, _WHAT_NOW(language)])
