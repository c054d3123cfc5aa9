"""Commands that need neither Click nor Django. Each module exports `main(argv)`."""
