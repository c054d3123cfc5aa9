"""The logs that harnesses write: one module a format, each giving neutral threads."""
