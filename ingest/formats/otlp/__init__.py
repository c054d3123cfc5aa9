"""OpenTelemetry: bytes -> signals -> facts without their text -> attempts.

The receiver and `rotwatch import` share every step, so they cannot disagree.
"""

from ingest.formats.otlp.exports import OtlpExports, recognises

__all__ = ["OtlpExports", "recognises"]
