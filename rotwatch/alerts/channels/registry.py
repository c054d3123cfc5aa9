"""Every kind of channel. To add one, write a `Transport` and list it here."""

from rotwatch.alerts.channels.base import Transport
from rotwatch.alerts.channels.discord import Discord
from rotwatch.alerts.channels.email import Email
from rotwatch.alerts.channels.pagerduty import PagerDuty
from rotwatch.alerts.channels.slack import Slack
from rotwatch.alerts.channels.teams import Teams
from rotwatch.alerts.channels.webhook import Webhook

_TRANSPORTS: tuple[type[Transport], ...] = (Slack, Teams, Discord, PagerDuty, Email, Webhook)
TRANSPORTS = {transport.kind: transport for transport in _TRANSPORTS}
