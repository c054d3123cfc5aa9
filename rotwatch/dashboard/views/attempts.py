from django.http.response import HttpResponseBase
from django.urls import path

from rotwatch.dashboard.page import Page, filtered_view


@filtered_view()
def attempts(page: Page) -> HttpResponseBase:
    return page.render("filtered.html", {})


urlpatterns = [path("attempts/", attempts, name="attempts")]
