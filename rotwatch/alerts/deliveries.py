"""Sends what is queued: at least once, in order for each alert, and by one worker at a time.

A worker claims a row by moving its due time on. If the worker dies, the row falls due again.
"""

import logging
import random
import uuid
from datetime import timedelta

import msgspec
from django.db.models import Exists, OuterRef
from django.urls import reverse
from django.utils import timezone

from rotwatch.alerts import lifecycle, notices
from rotwatch.alerts.channels.base import Message, SendError
from rotwatch.alerts.models import Channel, Delivery

# Longer than any send may take.
CLAIM = timedelta(seconds=60)
FIRST_RETRY_SECONDS = 10
LONGEST_RETRY_SECONDS = 3_600
# About three days.
MOST_TRIES = 80
KEPT = timedelta(days=90)

Status = Delivery.Status
logger = logging.getLogger(__name__)


def deliver_due() -> None:
    lifecycle.end_mutes()
    now = timezone.now()
    pending = Delivery.objects.filter(status=Status.PENDING)
    older = pending.filter(
        channel=OuterRef("channel"), alert=OuterRef("alert"), pk__lt=OuterRef("pk")
    )
    due = (
        pending.filter(~Exists(older), due_at__lte=now, channel__enabled=True)
        .exclude(alert__muted_until__gt=now)
        .select_related("channel")
    )
    # A channel that is down costs the others one timeout, not one for each of its rows.
    down = set()
    for delivery in due:
        if delivery.channel_id not in down and claim(delivery) and not _deliver(delivery):
            down.add(delivery.channel_id)


def claim(delivery: Delivery) -> bool:
    untouched = Delivery.objects.filter(pk=delivery.pk, status=Status.PENDING, tries=delivery.tries)
    delivery.tries += 1
    return bool(untouched.update(tries=delivery.tries, due_at=timezone.now() + CLAIM))


def send_test(channel: Channel) -> str | None:
    """Sends at once, and gives the error if there is one."""
    path = reverse("alerts", args=[channel.project.slug])
    message = notices.compose(channel, "test", "test message", ["This channel works."], path)
    error = _send(channel, message, uuid.uuid4())
    if error is None:
        retry_now(channel)
    return None if error is None else str(error)


def retry_now(channel: Channel) -> None:
    """For a channel that was mended: what it missed of the unresolved alerts goes out again."""
    now = timezone.now()
    missed = channel.deliveries.filter(alert__isnull=False, alert__resolved_at=None)
    missed.filter(status=Status.FAILED).update(status=Status.PENDING, tries=0, due_at=now)
    # A row due sooner than this may be in a worker's hands.
    channel.deliveries.filter(status=Status.PENDING, due_at__gt=now + CLAIM).update(due_at=now)


def forget_old() -> None:
    """An unresolved alert's rows stay: they say who must hear of its end."""
    old = Delivery.objects.filter(created_at__lt=timezone.now() - KEPT)
    old.filter(alert=None).delete()
    old.filter(alert__resolved_at__lt=timezone.now() - KEPT).delete()


def _deliver(delivery: Delivery) -> bool:
    row = Delivery.objects.filter(pk=delivery.pk)
    heard = delivery.channel.deliveries.filter(alert=delivery.alert_id, status=Status.SENT)
    if delivery.reason == "resolved" and not heard.exists():
        row.update(status=Status.DROPPED)
        return True
    error = _send(delivery.channel, msgspec.convert(delivery.message, Message), delivery.message_id)
    now = timezone.now()
    if error is None:
        row.update(status=Status.SENT, sent_at=now, error="")
        return True
    still_mine = row.filter(status=Status.PENDING, tries=delivery.tries)
    if error.retry and delivery.tries < MOST_TRIES:
        wait = min(FIRST_RETRY_SECONDS * 2 ** (delivery.tries - 1), LONGEST_RETRY_SECONDS)
        wait = max(wait * random.uniform(0.9, 1.1), min(error.wait_seconds, LONGEST_RETRY_SECONDS))
        still_mine.update(due_at=now + timedelta(seconds=wait), error=str(error))
    else:
        still_mine.update(status=Status.FAILED, error=str(error))
    return False


def _send(channel: Channel, message: Message, message_id: uuid.UUID) -> SendError | None:
    row = Channel.objects.filter(pk=channel.pk)
    try:
        channel.transport.send(message, message_id)
    except SendError as failure:
        error = failure
    except Exception as failure:
        # Its text and traceback could hold the channel's secret.
        error = SendError(f"Sending failed with {type(failure).__name__}.")
    else:
        row.update(last_sent_at=timezone.now())
        return None
    logger.warning("Alert channel %s (%s): %s", channel.pk, channel.kind, error)
    row.update(last_error=str(error), last_error_at=timezone.now())
    return error
