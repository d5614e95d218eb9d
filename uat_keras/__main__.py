"""`python -m uat_keras`."""

from .cli import main

raise SystemExit(main())
