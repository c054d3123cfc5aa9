"""Signing in and out."""

import time

from django.contrib import auth
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from rotwatch.accounts import throttle
from rotwatch.accounts.models import SignInLink

_LINK_USED_AT = "link_used_at"
_SECONDS_TO_RESET = 3600


@require_GET
@never_cache
def sign_in_by_link(request: HttpRequest, token: str) -> HttpResponse:
    link = SignInLink.find(token)
    if link and link.user.is_active and link.use():
        auth.login(request, link.user)
        request.session[_LINK_USED_AT] = time.time()
        throttle.forgive(link.user.username)
    elif not request.user.is_authenticated:
        return render(request, "accounts/link_spent.html", status=410)
    return redirect("/")


def came_by_link(request: HttpRequest) -> bool:
    """Whoever has just used a link may set a password without knowing the old one."""
    return bool(time.time() - request.session.get(_LINK_USED_AT, 0) < _SECONDS_TO_RESET)
