from django.apps import AppConfig
from django.db.models.signals import post_save


class AlertsConfig(AppConfig):
    name = "rotwatch.alerts"

    def ready(self) -> None:
        post_save.connect(_add_default_rules, sender="ingest.Project")


def _add_default_rules(instance: object, created: bool, raw: bool, **others: object) -> None:
    # A raw save is a restore, which brings its own rules.
    if created and not raw:
        from rotwatch.alerts.rules import add_default_rules

        add_default_rules(instance)  # type: ignore[arg-type]
