# `test`, `test-all`, `test-vm`, `bench` and `demo` boot the lab, so they need root. See docs/lab.md.

PYTHON ?= python3
LAB := .venv/bin/python -m lab
PACKAGES := apt-utils ca-certificates curl debian-archive-keyring git iproute2 mmdebstrap mount openssh-client \
	openssl procps python3-venv util-linux

export PATH := $(CURDIR)/.venv/bin:$(PATH)
export LAB_UPSTREAM_FILES ?= $(realpath ../shared/mirror)

# Tests on the lab spend much of their time waiting, so the others run beside them.
suites = nice .venv/bin/pytest $(1) tests/unit tests/modules >.venv/without-hosts.log 2>&1 & others=$$!; \
	.venv/bin/pytest $(1) tests/cluster; on_hosts=$$?; wait $$others; others=$$?; cat .venv/without-hosts.log; \
	test $$on_hosts$$others = 00

.PHONY: setup packages lint test test-all test-vm bench docs demo
.NOTPARALLEL:

setup: packages .venv/installed

packages:
	@test "$$(dpkg-query -W -f '$${db:Status-Status}\n' $(PACKAGES) 2>&1 | sort -u)" = installed || \
		{ apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $(PACKAGES); }

.venv/installed: requirements-dev.txt
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --disable-pip-version-check --requirement requirements-dev.txt
	touch $@

lint: setup
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/ansible-lint --offline </dev/null

test: setup lint
	$(call suites,-m "not slow")

test-all: setup lint
	$(call suites)

# IMAGE=FILE boots a cloud image of your own. ACCEL=kvm is much faster, where there is KVM.
test-vm: PACKAGES += e2fsprogs fdisk qemu-system-x86 qemu-utils
test-vm: setup
	.venv/bin/pytest tests/vm

bench: setup
	@PYTHONPATH=collections .venv/bin/python -m bench $(ARGS)

docs: setup
	.venv/bin/python -m docs.generate

demo: setup
	$(LAB) run -- true 2>/dev/null || $(LAB) up
	$(LAB) run -- ansible-playbook cluster.yml </dev/null
	$(LAB) run -- kubectl get nodes --output wide
	$(LAB) run -- kubectl apply --filename lab/demo.yml
	$(LAB) run -- kubectl rollout status --timeout 180s deployment/hello deployment/visitor
	$(LAB) run -- kubectl exec deployment/visitor -- \
		timeout 60 sh -c 'until wget -q -T 3 -O - http://hello.default.svc.cluster.local; do sleep 1; done'
	@echo "The cluster is still running. Use it with \`$(LAB) run -- kubectl ...\`; remove it with \`$(LAB) down\`."
