"""Logs go to standard error, as text or as one JSON object a line."""

import json
import logging
from datetime import UTC, datetime
from typing import Any

from rotwatch.config import Config


class JsonFormatter(logging.Formatter):
    """A record's `fields`, passed in `extra`, become keys of their own."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


def logging_settings(config: Config) -> dict[str, Any]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {
            "text": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
            "json": {"()": JsonFormatter},
        },
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": config.log_format}},
        "root": {"handlers": ["stderr"], "level": config.log_level.upper()},
        "loggers": {
            "django": {"handlers": [], "level": "WARNING"},
            # These two would log whole paths, and a sign-in link's path is a secret.
            "django.request": {"level": "CRITICAL"},
            "django.security.csrf": {"level": "CRITICAL"},
            # These would log the addresses of alert channels, which are secrets too.
            "apprise": {"level": "CRITICAL"},
            "urllib3": {"level": "CRITICAL"},
            # A queue of requests is normal under load.
            "waitress.queue": {"level": "ERROR"},
        },
    }
