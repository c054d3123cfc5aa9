from django.urls import include, path

from rotwatch.dashboard import plotly_script
from rotwatch.dashboard.views import (
    attempts,
    compare,
    content,
    context,
    data,
    home,
    imports,
    overview,
    remedies,
    setup,
    tasks,
    telemetry,
    weeks,
)

_PAGES = (overview, context, content, weeks, compare, tasks, attempts, remedies)
_UPKEEP = (imports, setup, telemetry, data)

urlpatterns = [
    path("", home.home, name="home"),
    path(plotly_script.ROUTE, plotly_script.serve),
    *(path("p/<slug:slug>/", include(module.urlpatterns)) for module in (*_PAGES, *_UPKEEP)),
]
