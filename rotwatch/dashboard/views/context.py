from django.http.response import HttpResponseBase
from django.urls import path

from rotwatch.charts.context import context_chart, context_curves
from rotwatch.dashboard.page import Page, filtered_view


@filtered_view("split")
def context(page: Page) -> HttpResponseBase:
    split = page.switch("split", "Lines", {"none": "Together", "model": "By model"})
    found = context_curves(page.columns, page.query, by_model=split.value == "model")
    shown = {"curves": context_chart(found, page.palette), "split": split, "found": found}
    return page.render("dashboard/context.html", shown)


urlpatterns = [path("context/", context, name="context")]
