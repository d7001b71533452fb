"""An echo bot on the version 2 interface of LINE's Python SDK. It knows nothing of duduclaw-ingress."""

import os
import warnings

from callback_server import serve
from linebot import LineBotApi, WebhookHandler
from linebot.exceptions import InvalidSignatureError
from linebot.models import MessageEvent, TextMessage, TextSendMessage

warnings.simplefilter("ignore")
handler = WebhookHandler(os.environ["CHANNEL_SECRET"])
line_bot_api = LineBotApi(os.environ["CHANNEL_TOKEN"], endpoint=os.environ["API_URL"])


@handler.add(MessageEvent, message=TextMessage)
def echo(event):
    line_bot_api.reply_message(event.reply_token, TextSendMessage(text=f"bot: {event.message.text}"))


serve(handler, InvalidSignatureError)
