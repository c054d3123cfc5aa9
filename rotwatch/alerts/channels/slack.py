import re
import uuid
from typing import Annotated

from rotwatch.alerts.channels.base import Message, Transport, secret
from rotwatch.alerts.channels.text import chat_text
from rotwatch.alerts.channels.through_apprise import matched, notify, service

_URL = re.compile(r"https://hooks\.slack(-gov)?\.com/services/(\w+)/(\w+)/(\w+)/?", re.ASCII)
_EXAMPLE = "https://hooks.slack.com/services/T…/B…/…"


class Slack(Transport):
    kind = "slack"
    label = "Slack"

    url: Annotated[str, secret("Webhook URL", "An incoming webhook of a Slack app.")]

    def check(self) -> None:
        matched(_URL, self.url, _EXAMPLE)

    def send(self, message: Message, message_id: uuid.UUID) -> None:
        from apprise.plugins.slack import NotifySlack, SlackMode

        government, first, second, third = matched(_URL, self.url, _EXAMPLE).groups()
        plugin = service(
            NotifySlack,
            token_a=first,
            token_b=second,
            token_c=third,
            mode=SlackMode.WEBHOOK_GOV if government else SlackMode.WEBHOOK,
            include_image=False,
        )
        notify(plugin, message, *chat_text(message, 3_000))
