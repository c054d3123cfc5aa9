from django.urls import re_path

from ingest.otlp.views import export

urlpatterns = [re_path(r"^v1/(?P<kind>traces|logs)/?$", export, name="otlp")]
