import re
import uuid
from typing import Annotated

from rotwatch.alerts.channels.base import Message, Transport, secret
from rotwatch.alerts.channels.text import chat_text
from rotwatch.alerts.channels.through_apprise import matched, notify, service

_URL = re.compile(
    r"https://(?:ptb\.|canary\.)?discord(?:app)?\.com/api/webhooks/(\d+)/([\w-]+)/?"
    r"(?:\?thread_id=(\d+))?",
    re.ASCII,
)
_EXAMPLE = "https://discord.com/api/webhooks/ID/TOKEN"


class Discord(Transport):
    kind = "discord"
    label = "Discord"

    url: Annotated[str, secret("Webhook URL", "From the Discord channel's integrations.")]

    def check(self) -> None:
        matched(_URL, self.url, _EXAMPLE)

    def send(self, message: Message, message_id: uuid.UUID) -> None:
        from apprise.plugins.discord import NotifyDiscord

        hook, token, thread = matched(_URL, self.url, _EXAMPLE).groups()
        plugin = service(
            NotifyDiscord, webhook_id=hook, webhook_token=token, thread=thread, avatar=False
        )
        notify(plugin, message, *chat_text(message, 1_500))
