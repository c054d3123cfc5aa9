"""The administrator that a new server starts with."""

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db import transaction

from ingest.models import Project
from rotwatch.accounts.models import Membership, Role

_NAME = "owner"


def first_owner(project_slug: str) -> tuple[User, bool]:
    """The oldest administrator, and whether it had to be made, along with that project."""
    if found := User.objects.filter(is_superuser=True).order_by("-is_active", "pk").first():
        return found, False
    taken = set(User.objects.filter(is_superuser=False).values_list("username", flat=True))
    # Whoever chose this name for an ordinary account must not become the administrator by it.
    name = _NAME
    while name in taken:
        name += "_"
    with transaction.atomic():
        defaults = {"is_superuser": True, "password": make_password(None)}
        user, created = User.objects.get_or_create(defaults, username=name)
        project, _ = Project.objects.get_or_create(slug=project_slug)
        Membership.objects.get_or_create({"role": Role.OWNER}, project=project, user=user)
    return user, created
