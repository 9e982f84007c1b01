---
namespace: keelson
name: k8s
version: 0.4.0
readme: README.md
authors:
  - The keelson.k8s maintainers
description: Build and operate production Kubernetes on your own Linux hosts.
license:
  - Apache-2.0
tags:
  - infrastructure
  - linux
  - kubernetes
  - etcd
dependencies: {}
build_ignore:
  - .*
  - "*.tar.gz"
  - "*/.artifacts"
  - Makefile
  - ansible.cfg
  - backup
  - bench
  - collections
  - conformance
  - docs/generate.py
  - extensions
  - lab
  - pyproject.toml
  - rendered
  - requirements-dev.txt
  - tests/*.py
  - tests/cluster
  - tests/modules
  - tests/unit
  - tests/vm
  - tools
