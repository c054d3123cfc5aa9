from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest
from django.urls import reverse

from rotwatch.accounts.models import SignInLink


def sign_in_path(user: User) -> str:
    """A new one-time link, to follow the server's address."""
    # Spelled out, since `reverse` would load every page's code before a command could print it.
    return f"/sign-in/{SignInLink.issue(user=user)}"


def absolute_url(request: HttpRequest, route: str, *arguments: str) -> str:
    """An address to hand to somebody else."""
    path = reverse(route, args=arguments)
    base_url = settings.ROTWATCH.base_url
    return base_url + path if base_url else request.build_absolute_uri(path)
