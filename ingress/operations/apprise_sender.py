"""A program that sends one notification through Apprise. It reads {"url", "text"} as JSON from stdin.

It is a process of its own for three reasons: Apprise's log lines quote addresses, its plugins would stay in
the service's memory, and only a process can be stopped when a mail server hangs.
"""

import json
import re
import sys

UNKNOWN_ADDRESS = 3
REFUSED = 4


def main() -> int:
    import apprise

    request = json.load(sys.stdin)
    # The default asset would put Apprise's own name and pictures in the message.
    sender = apprise.Apprise(
        asset=apprise.AppriseAsset(
            app_id="DuDuClaw", app_desc="DuDuClaw", image_url_mask="", image_url_logo=""
        )
    )
    if not sender.add(request["url"]):
        return UNKNOWN_ADDRESS
    if request["text"] is None:
        return 0
    for service in sender:
        # Some services have short messages, and Apprise would otherwise leave the cutting to them.
        service.overflow_mode = apprise.OverflowMode.SPLIT
    result = sender.notify(
        request["text"], "DuDuClaw", apprise.NotifyType.WARNING, body_format=apprise.NotifyFormat.TEXT
    )
    if result:
        return 0
    # The HTTP status is the only part of Apprise's log that is safe to pass on.
    if status := re.search(r"error=(\d{3})\b", " ".join(entry.message for entry in result.logs())):
        print(status[1])
    return REFUSED


if __name__ == "__main__":
    sys.exit(main())
