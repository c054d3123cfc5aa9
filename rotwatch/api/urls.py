from rotwatch.api import alerts, attempts, compare, notes, project, rates, remedies, rot

urlpatterns = [
    pattern
    for module in (attempts, rates, rot, compare, remedies, alerts, notes, project)
    for pattern in module.urlpatterns
]
