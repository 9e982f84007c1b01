"""Disposable Linux hosts, with a mirror and a registry, on one machine. See docs/lab.md."""
