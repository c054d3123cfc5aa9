import re
import uuid
from typing import Annotated, Any
from urllib.parse import parse_qs

from rotwatch.alerts.channels.base import Message, SettingError, Transport, secret
from rotwatch.alerts.channels.destination import allowed_addresses
from rotwatch.alerts.channels.text import chat_text
from rotwatch.alerts.channels.through_apprise import matched, notify, service

_URL = re.compile(
    r"https://(?P<host>[\w.-]+\.(?:logic\.azure\.(?:com|us|cn)|powerplatform\.com"
    r"|powerplatform\.microsoft\.us|powerplatform\.partner\.microsoftonline\.cn))(?::443)?"
    r"(?P<direct>/powerautomate/automations/direct(?:/cu/(?P<route>\d+))?)?"
    r"/workflows/(?P<workflow>[\w-]+)/triggers/manual/paths/invoke/?\?(?P<query>\S+)",
    re.ASCII,
)
_EXAMPLE = "https://….powerplatform.com/…/workflows/ID/triggers/manual/paths/invoke?…&sig=…"


class Teams(Transport):
    kind = "teams"
    label = "Microsoft Teams"

    url: Annotated[
        str, secret("Workflow URL", "Of a Teams workflow that posts when it receives a webhook.")
    ]

    def check(self) -> None:
        self._arguments()

    def send(self, message: Message, message_id: uuid.UUID) -> None:
        from apprise.plugins.workflows import NotifyWorkflows

        arguments = self._arguments()
        allowed_addresses(arguments["host"])
        plugin = service(NotifyWorkflows, include_image=False, wrap=True, **arguments)
        title, body = chat_text(message, 800, gap="\n\n")
        # A card shows a link only as Markdown, and the rest of the text is inert already.
        body = f"{body.removesuffix(message.url)}[Open in rotwatch]({message.url})"
        notify(plugin, message, title, body, "markdown")

    def _arguments(self) -> dict[str, Any]:
        found = matched(_URL, self.url, _EXAMPLE)
        query = parse_qs(found["query"])
        if "sig" not in query:
            raise SettingError("url", "The address lacks its `sig`. Copy all of it.")
        return {
            "host": found["host"],
            "workflow": found["workflow"],
            "signature": query["sig"][0],
            "power_automate": bool(found["direct"]),
            "routing_id": found["route"],
            "version": query["api-version"][0] if "api-version" in query else None,
        }
