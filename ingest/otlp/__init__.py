"""The OTLP/HTTP receiver, and the traces that wait in the database for their other parts."""
