"""Benchmarks. Not shipped. See docs/performance.md."""
