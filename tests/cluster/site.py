"""The lab as a test sees it: an operator's workstation, an inventory, and hosts to log in to."""

import json
import os
import re
import shlex
import signal
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from lab import CHECKOUT, layout, lifecycle, ssh, workstation
from lab.contents import Selection

BUSYBOX = "lab.test/busybox"
# Those that the lab cannot build.
IMAGES = Path(given) if (given := os.environ.get("LAB_IMAGES")) else None
WITH_STATS = {"ANSIBLE_SHOW_CUSTOM_STATS": "1"}
IN_FULL = {"ANSIBLE_STDOUT_CALLBACK": "default"}
# Ansible's statuses. The second wins.
FAILED, UNREACHABLE = 2, 4
SERVICES = "etcd kube-apiserver kube-controller-manager kube-scheduler kubelet containerd keelson-balancer keelson-host"


@dataclass(frozen=True)
class Run:
    status: int
    output: str

    @property
    def changed(self):
        """Changed tasks by host, from the recap."""
        return {host: int(count) for host, count in re.findall(r"^(\S+) +: ok=\d+ +changed=(\d+)", self.output, re.M)}

    @property
    def tasks(self):
        """By host, those that it has run or skipped."""
        recap = re.findall(r"^(\S+) +: ok=(\d+) .* skipped=(\d+)", self.output, re.M)
        return {host: int(run) + int(skipped) for host, run, skipped in recap}

    @property
    def changed_hosts(self):
        assert self.changed, self.output
        return {host for host, count in self.changed.items() if count}

    @property
    def plan(self):
        """As published by a run that had WITH_STATS."""
        return json.loads(re.search(r"^\s*RUN: (.*)$", self.output, re.M)[1])["keelson"]

    @property
    def errors(self):
        return re.findall(r"^\[ERROR\]: (.*?)^(?:Origin:|$)", self.output, re.M | re.S)


def eventually(what, probe, seconds=120):
    """The first result of `probe` that is true. A failed assertion counts as not yet."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if seen := probe():
                return seen
        except AssertionError as error:
            seen = error
        assert time.monotonic() < deadline, f"Waited {seconds} s for {what}. Last seen: {seen}"
        time.sleep(0.5)


def verdicts(output):
    return {name: verdict for verdict, name in re.findall(r"^(ok|FAILED|not run) +([a-z ]+): ", output, re.M)}


class Site:
    """`directory` is where the operator stands, so relative paths end up there."""

    def __init__(self, directory, patience=900):
        self.directory, self.patience = directory, patience

    def boot(self, selection=Selection(), copy=None, **topology):
        lifecycle.down()
        lifecycle.up(layout.Topology(**topology), selection, copy)
        return self

    def offer_newest(self):
        """For slow tests: puts etcd 3.6 and containerd 2.3 on the mirror, and returns the settings that choose them."""
        return lifecycle.offer_newest()

    def offer_kubernetes(self, version):
        """Likewise for another Kubernetes, which takes a quarter of an hour to build."""
        return lifecycle.offer_kubernetes(version)

    def start(self, *words, env=None, **streams):
        settings = {
            "ANSIBLE_COLLECTIONS_PATH": str(CHECKOUT / "collections"),
            "ANSIBLE_CONFIG": str(CHECKOUT / "ansible.cfg"),
            "ANSIBLE_NOCOLOR": "1",
        }
        return subprocess.Popen(
            workstation.command(*words),
            cwd=self.directory,
            env={**os.environ, **settings, **(env or {})},
            text=True,
            start_new_session=True,
            **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, **streams},
        )

    @contextmanager
    def serving(self, *words):
        """A server on the workstation, which logs into the directory."""
        with open(self.directory / f"{Path(words[0]).name}.log", "a") as log, self.start(*words, stdout=log) as server:
            try:
                yield
            finally:
                os.killpg(server.pid, signal.SIGKILL)

    def run(self, *words, stdin="", status=0, env=None):
        """On the workstation. A `status` of None takes any."""
        with self.start(*words, env=env) as process:
            try:
                output, _ = process.communicate(stdin, timeout=self.patience)
            finally:
                process.kill()
        assert status in (None, process.returncode), output[-12000:]
        return Run(process.returncode, output)

    def play(self, name="cluster", *options, status=0, env=None, **extra_vars):
        extra = ("-e", json.dumps(extra_vars)) if extra_vars else ()
        return self.run("ansible-playbook", f"keelson.k8s.{name}", *options, *extra, status=status, env=env)

    def refused(self, name="cluster", *options, **extra_vars):
        """The one error of a run that has changed nothing."""
        run = self.play(name, *options, status=FAILED, **extra_vars)
        assert len(run.errors) == 1 and not run.changed_hosts, run.output[-12000:]
        return run.errors[0]

    def refused_with_hosts_off(self, name="cluster", *options, **extra_vars):
        """Likewise, after the errors of the hosts that do not answer."""
        run = self.play(name, *options, status=UNREACHABLE, **extra_vars)
        assert "Nothing was changed" in run.errors[-1] and not run.changed_hosts, run.output[-12000:]
        return run.errors[-1]

    def troubles(self, host):
        """What `keelson status` names, but for the lack of a backup off the hosts."""
        report = json.loads(self.on(host, "keelson status --json", status=None))
        return [each for each in report["attention"] if "etcd_backup_offsite" not in each]

    def await_well(self, *hosts):
        def is_well(host):
            assert not (found := self.troubles(host)), found
            return True

        for host in hosts:
            eventually(f"{host} to be well", lambda host=host: is_well(host))

    def smoke(self):
        """The verdict of each check that was run."""
        return {name: said for name, said in verdicts(self.play("smoke").output).items() if said != "not run"}

    def kill_during(self, task, host, sign, name="cluster", *options):
        """Runs a playbook until the task has begun and the sign is on the host. "A ... B" is the first B after A."""
        # Or a task is named only once it has ended.
        env = {**IN_FULL, "ANSIBLE_DISPLAY_SKIPPED_HOSTS": "1"}
        with self.start("ansible-playbook", f"keelson.k8s.{name}", *options, env=env) as run:
            try:
                seen = [""]
                for words in task.split(" ... "):
                    while words not in seen[-1]:
                        seen.append(run.stdout.readline())
                        assert seen[-1], "".join(seen)[-12000:]
                self.on(host, f"timeout 200 sh -c {shlex.quote(f'until {sign}; do sleep 0.05; done')}")
                assert run.poll() is None, "".join(seen) + run.stdout.read()
            finally:
                os.killpg(run.pid, signal.SIGKILL)

    def on(self, host, line, status=0):
        done = subprocess.run(ssh.command(host, line), input="", capture_output=True, text=True, timeout=300)
        assert status in (None, done.returncode), f"{host}: {line}: {done.stdout}{done.stderr}"
        return done.stdout.strip()

    def install(self, host, packages):
        self.on(host, f"apt-get -qq update && DEBIAN_FRONTEND=noninteractive apt-get -qq -y install {packages}")

    def put(self, host, path, text, mode="644"):
        self.on(host, f"printf %s {shlex.quote(text)} | install -D -m {mode} /dev/stdin {shlex.quote(path)}")

    def kubectl(self, *words, stdin="", status=0):
        return self.run("kubectl", "--request-timeout=60s", *words, stdin=stdin, status=status).output.strip()

    def get(self, *words):
        return json.loads(self.kubectl("get", *words, "--output=json"))

    def apply(self, *objects):
        self.kubectl("apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def etcdctl(self, host, words):
        return self.on(host, f"etcdctl {words}")

    def command_line(self, host, unit):
        return self.on(host, f"cat /proc/$(systemctl show --value --property=MainPID {unit})/cmdline").split("\0")

    def ready_nodes(self):
        return {
            node["metadata"]["name"]
            for node in self.get("nodes")["items"]
            if any((c["type"], c["status"]) == ("Ready", "True") for c in node["status"].get("conditions", ()))
        }

    def processes(self, *hosts, but=()):
        """Changes when a service restarts."""
        units = " ".join(unit for unit in SERVICES.split() if unit not in but)
        return {host: self.on(host, f"systemctl show --property=Id,InvocationID {units}") for host in hosts}

    def web_pod(self, name, node, *options):
        """A running pod that answers with its name on port 8080. Returns its address."""
        serve = f"echo {name} | tee /tmp/index.html; exec httpd -f -p 8080 -h /tmp"
        container = {"name": "web", "image": BUSYBOX, "command": ["sh", "-c", serve]}
        placing = {"nodeSelector": {"kubernetes.io/hostname": node}, "tolerations": [{"operator": "Exists"}]}
        pod = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "labels": {"app": name}},
            "spec": {"containers": [container], "terminationGracePeriodSeconds": 0, **placing},
        }
        # A new namespace has no service account for a moment.
        eventually(f"pod {name} to be taken", lambda: self.kubectl(*options, "apply", "-f-", stdin=json.dumps(pod)))
        self.kubectl(*options, "wait", "--for=condition=Ready", f"pod/{name}", "--timeout=150s")
        return self.get("pod", name, *options)["status"]["podIP"]

    def fetch_from(self, pod, url):
        """What a pod gets from a URL, once Services and names have spread."""
        wget = ("exec", pod, "--", "wget", "-q", "-T", "3", "-O", "-", url)
        return eventually(f"{pod} to reach {url}", lambda: self.kubectl(*wget))

    def set(self, where="group_vars/all", **variables):
        """Replaces what the test has set for a group or, with host_vars/NAME, for a host."""
        path = layout.INVENTORY / where / "zz-test.yml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.safe_dump(variables))

    def regroup(self, **groups):
        """Replaces the inventory's groups. A host is a lab host's name, or a pair of a name and a lab host."""
        path = layout.INVENTORY / "hosts.yml"
        inventory = yaml.safe_load(path.read_text())
        pairs = {group: [(h, h) if isinstance(h, str) else h for h in hosts] for group, hosts in groups.items()}
        inventory["all"]["children"] = {
            group: {"hosts": {name: {"ansible_host": layout.address(host)} for name, host in hosts}}
            for group, hosts in pairs.items()
        }
        path.write_text(yaml.safe_dump(inventory, sort_keys=False))
