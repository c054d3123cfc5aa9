"""The route by which `rotwatch import --url` learns whether a table was imported before."""

from django.core.signing import BadSignature
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request
from rest_framework.response import Response

from ingest.api.base import KeyedView
from ingest.api.batches import IMPORT_PARAMETERS, joined_import
from ingest.api.errors import ApiError
from ingest.api.schema import documented
from ingest.limits import current_limits
from ingest.models import Scope
from ingest.record.overlap import AnonymousRows, EarlierImports, NewTable
from ingest.storage.overlap import find_imports, read_rows


class Overlaps(KeyedView):
    scopes = {"GET": [Scope.READ, Scope.INGEST], "POST": [Scope.INGEST]}

    @documented(
        "find_overlaps",
        "Find the imports that share a row with a table",
        request=NewTable,
        response=EarlierImports,
        parameters=IMPORT_PARAMETERS,
    )
    def post(self, request: Request) -> Response:
        """For rows with no id, time or run. Stores nothing."""
        self.refuse_other_parameters(*(parameter.name for parameter in IMPORT_PARAMETERS))
        table: NewTable = self.json_body(NewTable)
        source = joined_import(self, current_limits(), begin=False)
        others = self.project.imports.exclude(pk=source.pk if source else 0)
        return Response(EarlierImports(find_imports(self.project, others, table)))

    @documented(
        "read_overlap",
        "Read the anonymous rows of an import that was found",
        response=AnonymousRows,
        parameters=[OpenApiParameter("cursor", required=True, description="From a reply here.")],
    )
    def get(self, request: Request) -> Response:
        self.refuse_other_parameters("cursor")
        try:
            return Response(read_rows(self.project, request.query_params.get("cursor", "")))
        except BadSignature:
            raise ApiError.bad_field("cursor", "Expected one that this route gave.") from None
