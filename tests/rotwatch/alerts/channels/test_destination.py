"""The address check itself. Nothing here connects to, or looks up, anything but loopback."""

import pytest

from rotwatch.alerts.channels.base import SendError, SettingError
from rotwatch.alerts.channels.destination import allowed_addresses, check_host, is_public
from rotwatch.alerts.deliveries import send_test
from tests.support.alerts import add_channel, allow_private, smtp_receiver

PRIVATE = (
    "127.0.0.1 127.8.9.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1"
    " 255.255.255.255 :: ::1 fe80::1%lo fc00::1 fec0::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1"
    " 64:ff9b::10.0.0.1 2002:a00:1::"
)


@pytest.mark.parametrize("address", PRIVATE.split())
def test_private_addresses_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["11.0.0.1", "2600::1", "::ffff:11.0.0.1", "64:ff9b::11.0.0.1"])
def test_public_addresses_are(address):
    assert is_public(address)


@pytest.mark.parametrize("host", ["2130706433", "0x7f.1", "127.1", "LOCALHOST.", "a.localhost"])
def test_other_spellings_of_loopback_are_refused_on_saving(host):
    with pytest.raises(SettingError, match="ROTWATCH_ALLOW_PRIVATE_DESTINATIONS"):
        check_host("url", host)


def test_one_private_address_refuses_a_name(names):
    names["mixed.test"] = ["11.0.0.1", "10.0.0.1"]
    with pytest.raises(SendError, match="private") as refusal:
        allowed_addresses("mixed.test")
    assert not refusal.value.retry


def test_a_name_that_resolves_to_loopback_gets_no_traffic(project, receiver, names, settings):
    names["inside.test"] = ["127.0.0.1"]
    allow_private(settings, False)
    with smtp_receiver() as mail:
        addresses = {"sender": "a@example.com", "recipients": "b@example.com", "security": "none"}
        channels = [
            add_channel(project, url=f"http://inside.test:{receiver.server_port}/"),
            add_channel(
                project, "email", host="inside.test", port=mail.server_address[1], **addresses
            ),
        ]
        assert all("private" in send_test(channel) for channel in channels)
        assert (receiver.requests, mail.commands) == ([], [])
        allow_private(settings)
        assert [send_test(channel) for channel in channels] == [None, None]
