from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from rotwatch.accounts.views import sessions

urlpatterns = [
    path("sign-in/", LoginView.as_view(template_name="accounts/link_spent.html"), name="sign-in"),
    path("sign-in/<slug:token>", sessions.sign_in_by_link, name="sign-in-link"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
]
