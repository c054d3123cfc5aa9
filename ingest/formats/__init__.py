"""Readers that turn files into rows. `registry` lists them; none of them knows Django."""
