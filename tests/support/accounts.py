"""People for tests."""

from django.contrib.auth.models import User
from django.test import Client

from rotwatch.accounts.models import Membership


def member(project, role, name=None, password=None):
    """A signed-in client, with its account as `.user`."""
    client = Client()
    client.user = User.objects.create_user(name or role, password=password)
    Membership.objects.create(project=project, user=client.user, role=role)
    client.force_login(client.user)
    return client
