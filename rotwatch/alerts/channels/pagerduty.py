import re
import uuid
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from rotwatch.alerts.channels.base import Message, SettingError, Transport, secret
from rotwatch.alerts.channels.text import inert
from rotwatch.alerts.channels.through_apprise import notify, service


class PagerDuty(Transport):
    kind = "pagerduty"
    label = "PagerDuty"
    takes_digest = False

    routing_key: Annotated[
        str,
        secret(
            "Integration key",
            "Of an Events API v2 integration. A test opens an incident and resolves it at once.",
        ),
    ]
    region: Annotated[Literal["us", "eu"], Meta(title="Region")] = "us"

    def check(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9]{16,64}", self.routing_key):
            raise SettingError("routing_key", "Expected the key's 32 letters and digits.")

    def send(self, message: Message, message_id: uuid.UUID) -> None:
        self._send_event(message, message.thread or str(message_id))
        if message.reason == "test":
            self._send_event(replace(message, reason="resolved"), str(message_id))

    def _send_event(self, message: Message, incident: str) -> None:
        from apprise.plugins.pagerduty import NotifyPagerDuty

        plugin = service(
            NotifyPagerDuty,
            # Apprise asks for an API key, which the Events API does not read.
            apikey=self.routing_key,
            integrationkey=self.routing_key,
            region_name=self.region,
            source="rotwatch",
            component="pass@1",
            click=message.url,
            details={"summary": " ".join(map(inert, message.lines))},
            include_image=False,
            action="map",
            dedup=incident,
        )
        notify(plugin, message, "", inert(message.title))
