"""The traffic that every system gets: numbered text messages, one to a webhook.

Each comes from a user of its own, so that no system can merge two, and none has to keep an order.
"""

import time

import orjson

from ingress.line.signature import sign

SECRET = "0123456789abcdef0123456789abcdef"
TOKEN = "bench-channel-token"
DESTINATION = "U" + "d" * 32


def event_id(number):
    return f"01BENCH{number:019d}"


def text(number):
    return f"請問今天營業到幾點？ No. {number}."


def number_of(address):
    """The message behind a reply token or a user id."""
    return int(address.removeprefix("U"), 16)


def event(number):
    return {
        "type": "message",
        "mode": "active",
        "timestamp": int(time.time() * 1000),
        "source": {"type": "user", "userId": f"U{number:032x}"},
        "webhookEventId": event_id(number),
        "deliveryContext": {"isRedelivery": False},
        "replyToken": f"{number:032x}",
        "message": {
            "type": "text",
            "id": str(10**17 + number),
            "quoteToken": "q" * 140,
            "text": text(number),
        },
    }


def request(*numbers):
    """With no number, LINE's empty Verify request."""
    body = orjson.dumps({"destination": DESTINATION, "events": list(map(event, numbers))})
    head = (
        "POST /webhook/line HTTP/1.1\r\nHost: 127.0.0.1\r\nUser-Agent: LineBotWebhook/2.0\r\n"
        f"Content-Type: application/json; charset=utf-8\r\nContent-Length: {len(body)}\r\n"
        f"X-Line-Signature: {sign(SECRET, body)}\r\n\r\n"
    )
    return head.encode() + body
