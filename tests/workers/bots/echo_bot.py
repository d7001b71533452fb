"""An echo bot on LINE's Python SDK. It knows nothing of duduclaw-ingress."""

import os

from callback_server import serve
from linebot.v3 import WebhookHandler
from linebot.v3.exceptions import InvalidSignatureError
from linebot.v3.messaging import (
    ApiClient,
    ApiException,
    Configuration,
    MessagingApi,
    ReplyMessageRequest,
    TextMessage,
)
from linebot.v3.webhooks import MessageEvent, TextMessageContent

handler = WebhookHandler(os.environ["CHANNEL_SECRET"])
line_bot_api = MessagingApi(ApiClient(Configuration(access_token=os.environ["CHANNEL_TOKEN"])))
line_bot_api.line_base_path = os.environ["API_URL"]


@handler.add(MessageEvent, message=TextMessageContent)
def echo(event):
    messages = [TextMessage(text=f"bot: {event.message.text}")]
    try:
        sent = line_bot_api.reply_message(
            ReplyMessageRequest(reply_token=event.reply_token, messages=messages)
        )
        result = f"sent {len(sent.sent_messages)}"
    except ApiException as error:
        result = f"refused {error.status}"
    os.write(1, f"{event.message.text} {result}\n".encode())


serve(handler, InvalidSignatureError)
