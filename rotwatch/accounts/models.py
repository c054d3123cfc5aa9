import secrets
from datetime import timedelta
from typing import Any, ClassVar, Self

from django.conf import settings
from django.db import models
from django.utils import timezone

from ingest.models import Project
from ingest.models.keys import key_digest


class Role(models.TextChoices):
    """In rising order: each role may do what the ones before it may."""

    VIEWER = "viewer"
    EDITOR = "editor"
    OWNER = "owner"

    def covers(self, other: str) -> bool:
        return Role.values.index(self) >= Role.values.index(other)


class Membership(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_membership")]

    def __str__(self) -> str:
        return f"{self.user}: {self.role} of {self.project}"


class OneTimeLink(models.Model):
    """A secret address that works once. Only its hash is stored."""

    lifetime: ClassVar[timedelta]
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    class Meta:
        abstract = True

    @classmethod
    def issue(cls, **fields: Any) -> str:
        """The new link's token."""
        token, now = secrets.token_hex(24), timezone.now()
        cls._default_manager.filter(expires_at__lte=now).delete()
        cls._default_manager.create(
            digest=key_digest(token), expires_at=now + cls.lifetime, **fields
        )
        return token

    @classmethod
    def find(cls, token: str) -> Self | None:
        unexpired = cls._default_manager.filter(expires_at__gt=timezone.now())
        return unexpired.filter(digest=key_digest(token)).first()

    def use(self) -> bool:
        """False if another request used it first."""
        return bool(type(self)._default_manager.filter(pk=self.pk).delete()[0])


class SignInLink(OneTimeLink):
    lifetime = timedelta(days=1)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")


class Invitation(OneTimeLink):
    lifetime = timedelta(days=7)
    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    role = models.CharField(max_length=16, choices=Role)
    note = models.CharField(max_length=200, blank=True)
    invited_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")


class PasswordTry(models.Model):
    """A password that was wrong, or is being checked."""

    # Hashed, since people type passwords into the name field.
    name = models.CharField(max_length=64, db_index=True)
    address = models.CharField(max_length=64, db_index=True)
    at = models.DateTimeField(default=timezone.now, db_index=True)
