import re
import uuid
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from msgspec import Meta

from rotwatch.alerts.channels.base import Message, SettingError, Transport, secret
from rotwatch.alerts.channels.destination import allowed_addresses, check_host
from rotwatch.alerts.channels.text import one_line
from rotwatch.alerts.channels.through_apprise import notify, service

MOST_RECIPIENTS = 20
_MODES = {"starttls": "starttls", "tls": "ssl", "none": "insecure"}
_SERVER = ("host", "port", "security")


class Email(Transport, kw_only=True):
    kind = "email"
    label = "Email"

    recipients: Annotated[str, Meta(title="To", description="Addresses, separated by commas.")]
    sender: Annotated[str, Meta(title="From")]
    host: Annotated[str, Meta(title="SMTP server", max_length=253)]
    port: Annotated[int, Meta(title="Port", ge=1, le=65_535)] = 587
    security: Annotated[Literal["starttls", "tls", "none"], Meta(title="Security")] = "starttls"
    username: Annotated[str, Meta(title="User name", max_length=500)] = ""
    password: Annotated[str, secret("Password", "If the server asks for one.")] = ""

    @classmethod
    def merged(cls, stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        # Otherwise anyone who may edit the channel could have the password sent to them.
        moved = any(given.get(name, stored.get(name)) != stored.get(name) for name in _SERVER)
        if moved and stored.get("password") and "password" not in given:
            raise SettingError("password", "Give the password again when the server changes.")
        return {**stored, **given}

    def check(self) -> None:
        if not 1 <= len(self._addresses()) <= MOST_RECIPIENTS:
            raise SettingError("recipients", f"Expected 1 to {MOST_RECIPIENTS} addresses.")
        for field, addresses in (("recipients", self._addresses()), ("sender", [self.sender])):
            try:
                for address in addresses:
                    validate_email(address)
            except ValidationError:
                raise SettingError(field, "Expected an address such as a@example.com.") from None
        if not re.fullmatch(r"[\w.-]+|[0-9a-fA-F]*:[0-9a-fA-F.]*:[0-9a-fA-F:.]*", self.host):
            raise SettingError("host", "Expected a host name, without a scheme or a port.")
        check_host("host", self.host)

    def describe(self) -> str:
        return ", ".join(self._addresses())

    def send(self, message: Message, message_id: uuid.UUID) -> None:
        from apprise.plugins.email import NotifyEmail

        allowed_addresses(self.host)
        plugin = service(
            NotifyEmail,
            host=self.host,
            smtp_host=self.host,
            port=self.port,
            secure=self.security != "none",
            secure_mode=_MODES[self.security],
            from_addr=self.sender,
            targets=self._addresses(),
            format="text",
        )
        # Set afterwards, because the constructor would decode percent signs in them.
        plugin.user, plugin.password = self.username or None, self.password or None
        # A reader would decode `=?` as an encoded word, which can hold anything.
        subject = one_line(message.title, 200).replace("=?", "= ?")
        notify(plugin, message, subject, "\n\n".join([*map(one_line, message.lines), message.url]))

    def _addresses(self) -> list[str]:
        return self.recipients.replace(",", " ").replace(";", " ").split()
