import sys

from rotwatch.cli import main

sys.exit(main())
