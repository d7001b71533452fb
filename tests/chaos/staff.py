"""Staff who answer each chat that asks for them through the RPC, and give it back a moment later."""

from itertools import count

from ingress.platform.digests import mask
from tests.chaos.admin import Operator
from tests.chaos.ledger import StaffMessage, now

KEYWORD = "human"
# Long enough for the customer to write again meanwhile.
_KEPT_SECONDS = 4


class Staff(Operator):
    pause = 0.7

    def __init__(self, stage):
        super().__init__(stage)
        self._chats = {mask(chat.id): chat.id for chat in stage.chats}
        self._numbers = count()
        # By chat: when a message from staff had taken it, and the count of restore steps before that.
        self._taken = {}

    def _round(self):
        listed = self._rpc("conversations.list").get("payload", {}).get("conversations", [])
        for row in listed:
            if row["state"] == "waiting":
                self._write(row["chat"], self._chats[row["conversation"]])
            elif row["state"] == "with_staff":
                self._give_back(row["chat"], self._chats[row["conversation"]])

    def _write(self, conversation, chat):
        ledger, text = self._stage.ledger, f"staff {next(self._numbers)}"
        restore_steps = ledger.restore_steps
        ledger.from_staff[text] = message = StaffMessage(chat)
        # The second call is a double click.
        for _ in range(2):
            response = self._rpc("conversations.send", conversation=conversation, text=text, key=text)
            if response.get("ok") and not message.ingress_id:
                message.ingress_id = response["payload"]["ingress_id"]
                self._taken[chat] = (now(), restore_steps)
                self._stage.count("messages from staff")

    def _give_back(self, conversation, chat):
        ledger = self._stage.ledger
        if chat in self._taken and now() < self._taken[chat][0] + _KEPT_SECONDS:
            return
        since, restore_steps = self._taken.pop(chat, (None, None))
        # A restore may have ended the handover.
        if restore_steps == ledger.restore_steps and restore_steps % 2 == 0:
            ledger.with_staff[chat].append((since, now()))
        self._rpc("conversations.give_back", conversation=conversation)
