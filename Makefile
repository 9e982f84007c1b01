# Most targets boot the lab, so they need root. See docs/lab.md and docs/testing.md.

PYTHON ?= python3
LAB := .venv/bin/python -m lab
PACKAGES := apt-utils ca-certificates curl debian-archive-keyring git iproute2 mmdebstrap mount openssh-client \
	openssl procps python3-venv util-linux

export PATH := $(CURDIR)/.venv/bin:$(PATH)
# The lab downloads upstream's manifests, unless there is a copy for a machine that cannot.
export LAB_UPSTREAM_FILES ?= $(realpath ../shared/mirror)

# `make test-AREA` runs all tests of an area, the slow ones too. Every file of tests is in one.
on_hosts = $(1:%=tests/cluster/test_%.py)
unit := tests/unit
modules := tests/modules
lab := $(call on_hosts,lab harness molecule origins)
install := $(call on_hosts,install preflight limit)
defaults := $(call on_hosts,defaults)
sites := $(call on_hosts,versions air_gap site_servers)
systems := $(call on_hosts,other_systems)
changes := $(call on_hosts,cluster reconfigure lock maintain runtime)
membership := $(call on_hosts,membership grow_and_shrink)
backup := $(call on_hosts,backup status monitoring)
restore := $(call on_hosts,restore)
mistakes := $(call on_hosts,mistakes)
upgrade := $(call on_hosts,upgrade)
rotation := $(call on_hosts,rotation)
security := $(call on_hosts,security renewal)
adoption := $(call on_hosts,adoption)
adopted := $(call on_hosts,adopted)
network := $(call on_hosts,external untidy_hosts)
real-network := $(call on_hosts,real_network cloud)
flannel := $(call on_hosts,flannel)
policy := $(call on_hosts,network_policy)
addons := $(call on_hosts,addons)
ingress := $(call on_hosts,ingress)
AREAS := unit modules lab install defaults sites systems changes membership backup restore mistakes upgrade rotation \
	adoption adopted security network real-network flannel policy addons ingress

.PHONY: setup packages lint test test-all $(AREAS:%=test-%) test-vm conformance bench catalogue docs demo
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

# Tests on the lab spend much of their time waiting, so the others run beside them.
test: setup lint
	$(LAB) build --from source
	nice .venv/bin/pytest -m "not slow" tests/unit tests/modules >.venv/without-hosts.log 2>&1 & others=$$!; \
		.venv/bin/pytest -m "not slow" tests/cluster; on_hosts=$$?; wait $$others; others=$$?; \
		cat .venv/without-hosts.log; test $$on_hosts$$others = 00

$(AREAS:%=test-%): test-%: setup
	.venv/bin/pytest $($*) $(ARGS)

test-all: lint $(AREAS:%=test-%)

# IMAGE=FILE boots a cloud image of your own. ACCEL=kvm is much faster, where there is KVM.
test-vm: PACKAGES += e2fsprogs fdisk qemu-system-x86 qemu-utils
test-vm: setup
	.venv/bin/pytest --verbose --tb=short tests/vm $(ARGS)

# FOCUS=REGEX runs the tests whose names match. It goes by the environment, so the shell leaves it alone.
conformance: export KEELSON_FOCUS = $(value FOCUS)
conformance: setup
	@.venv/bin/python -m conformance --focus="$$KEELSON_FOCUS" $(ARGS)

bench: setup
	@PYTHONPATH=collections .venv/bin/python -m bench $(ARGS)

# VERSIONS="kubernetes=1.37.2 helm=4.2.0"; ARGS=--help lists the options.
catalogue: .venv/installed
	@PYTHONPATH=collections .venv/bin/python -m tools.checksums $(VERSIONS) $(ARGS)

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
