from django.urls import include, path

from rotwatch.alerts.views import alerts, channels, rules

_PAGES = [
    path("", alerts.index, name="alerts"),
    path("<int:pk>/", alerts.detail, name="alert"),
    path("<int:pk>/state/", alerts.change_state, name="alert-state"),
    path("rules/", rules.index, name="alert-rules"),
    path("rules/new/", rules.new, name="alert-rule-new"),
    path("rules/<int:pk>/", rules.edit, name="alert-rule"),
    path("rules/<int:pk>/delete/", rules.delete, name="alert-rule-delete"),
    path("channels/", channels.index, name="alert-channels"),
    path("channels/new/", channels.new, name="alert-channel-new"),
    path("channels/<int:pk>/", channels.edit, name="alert-channel"),
    path("channels/<int:pk>/test/", channels.test, name="alert-channel-test"),
    path("channels/<int:pk>/delete/", channels.delete, name="alert-channel-delete"),
]

urlpatterns = [path("p/<slug:slug>/alerts/", include(_PAGES))]
