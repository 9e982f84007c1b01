"""Kubernetes' own conformance suite, run on the lab. See docs/lab.md."""
