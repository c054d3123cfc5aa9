from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from ingest.models import Project
from rotwatch.accounts.access import signed_in, visible_projects


@signed_in
def home(request: HttpRequest) -> HttpResponse:
    """Opens the project with most to show: real attempts, then simulated ones, then none."""
    projects = visible_projects(request.user)
    if best := min(projects, key=_rank, default=None):
        return redirect("overview", best.slug)
    return render(request, "dashboard/no_project.html")


def _rank(project: Project) -> tuple[bool, bool]:
    is_empty = project.revision == 0
    return is_empty, project.simulated
