"""Disposable Linux hosts, with a mirror and a registry, on one machine. See docs/lab.md."""

import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
# The lab reads versions and digests from the collection's catalogue.
sys.path.append(str(CHECKOUT / "collections"))
