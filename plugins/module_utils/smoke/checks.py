"""The checks. Each returns what it has shown, or fails with what it saw."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from .. import https
from ..apply.kubectl import Kubectl
from ..apply.objects import dig, holds
from ..errors import Failure
from ..kube.api import Api, Object
from ..kube.pulls import Pulls, pods_in
from ..waiting import NotYet, wait_for
from . import objects
from .objects import PORT, SmokeTest

MOST_NAMED = 5


def abridged(troubles: list[str]) -> str:
    rest = len(troubles) - MOST_NAMED
    return "; ".join(troubles[:MOST_NAMED]) + (f"; and {rest} more" if rest > 0 else "")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


@dataclass
class Checks:
    order: SmokeTest
    api: Api
    kubectl: Kubectl
    namespace: str
    # The nodes that are Ready, the node of each pod, and the address of each pod that has started.
    ready: list[str] = field(default_factory=list)
    places: dict[str, str] = field(default_factory=dict)
    started: dict[str, str] = field(default_factory=dict)
    service_address: str = ""

    def nodes(self) -> str:
        live = {node["metadata"]["name"]: node for node in self.api.insist("GET", "/api/v1/nodes")["items"]}
        self.ready = [name for name in self.order.nodes if holds(live.get(name, {}), "Ready")]
        lacking = [name for name in self.order.nodes if name not in self.ready]
        if lacking:
            raise Failure(abridged([f"{name} is not {'Ready' if name in live else 'a Node'}" for name in lacking]))
        return f"{counted(len(self.ready), 'node')} Ready"

    def pods(self) -> str:
        # A lone node gets two, so that there is traffic between pods to check.
        nodes = self.ready * 2 if len(self.ready) == 1 else self.ready
        self.places = {f"web-{number}": node for number, node in enumerate(nodes)}
        # No pod is admitted before the namespace has its service account.
        self._wait("the namespace's service account", lambda: self._need(f"{self._here}/serviceaccounts/default"))
        self.service_address = self._create("services", objects.service("web", "ClusterIP"))["spec"]["clusterIP"]
        for name, node in self.places.items():
            self._create("pods", objects.pod(self.order, name, node))

        def probe() -> None:
            live = {pod["metadata"]["name"]: pod for pod in self.api.items(f"{self._here}/pods")}
            self.started = {name: pod["status"]["podIP"] for name, pod in live.items() if holds(pod, "Ready")}
            if late := [name for name in self.places if name not in self.started]:
                states = [f"on {self.places[name]}: {self._state(live.get(name, {}))}" for name in late[:MOST_NAMED]]
                raise NotYet(abridged([*states, *late[MOST_NAMED:]]))

        self._wait("the pods to start", probe)
        return f"{self.order.image} runs on {counted(len(self.ready), 'node')}"

    def exec(self) -> str:
        self._each_pod("kubectl exec", lambda pod: _expect(pod, self._run(pod, "hostname")))
        return f"a command ran in {counted(len(self.started), 'pod')}"

    def logs(self) -> str:
        self._each_pod("kubectl logs", lambda pod: _expect(f"{pod} serves", self._kubectl("logs", pod)))
        return f"read from {counted(len(self.started), 'pod')}"

    def traffic(self) -> str:
        pods = list(self.started)
        if len(pods) < 2:
            raise Failure("It takes two pods, and only one has started.")
        following = dict(zip(pods, [*pods[1:], pods[0]]))

        def probe(pod: str) -> None:
            try:
                _expect(following[pod], self._page(pod, self.started[following[pod]]))
            except NotYet as error:
                raise NotYet(f"to the pod on {self.places[following[pod]]}: {error}") from None

        self._each_pod("pods to reach each other", probe)
        nodes = len({self.places[pod] for pod in pods})
        return f"each pod reached the next, {f'in a ring of {nodes} nodes' if nodes > 1 else 'on the same node'}"

    def service(self) -> str:
        address = self.service_address
        self._each_pod(f"the Service at {address}", lambda pod: _expect("web-", self._page(pod, address)))
        return f"each pod reached {address}"

    def dns(self) -> str:
        name = f"web.{self.namespace}.svc.{self.order.domain}"
        ask = ("nslookup", "-type=a", f"{name}.")
        self._each_pod(f"{name} to resolve", lambda pod: _expect(self.service_address, self._run(pod, *ask)))
        return f"each pod resolved a Service's name in {self.order.domain}"

    def metrics(self) -> str:
        def probe() -> None:
            measured = {each["metadata"]["name"] for each in self._need("/apis/metrics.k8s.io/v1beta1/nodes")["items"]}
            if lacking := [f"none for {node}" for node in self.ready if node not in measured]:
                raise NotYet(abridged(lacking))

        self._wait("metrics", probe)
        return f"figures for {counted(len(self.ready), 'node')}"

    def load_balancer(self) -> str:
        self._create("services", objects.service("outside", "LoadBalancer"))

        def probe() -> str:
            service = self._need(f"{self._here}/services/outside")
            ingress, events = dig(service, "status", "loadBalancer", "ingress"), self._events(service)
            said = events[-1]["message"] if events else "no word from MetalLB"
            # A node reaches the address by its own rules, announced or not.
            announced = [event["message"] for event in events if event.get("reason") == "nodeAssigned"]
            if not (ingress and announced):
                raise NotYet(f"{'no node announces it' if ingress else 'no address'} ({said})")
            _, page = https.request(f"http://{ingress[0]['ip']}:{PORT}/")
            _expect("web-", page.decode(errors="replace"))
            return f"{ingress[0]['ip']} answers inside the cluster; MetalLB is {announced[-1]}"

        return wait_for("a LoadBalancer", probe, self.order.timeout, 1)

    def volume(self) -> str:
        node = self.places[next(iter(self.started))]
        self._create("persistentvolumeclaims", objects.claim("data"))
        self._create("pods", objects.pod(self.order, "keeper", node, claim="data"))

        def probe() -> None:
            claim = self._need(f"{self._here}/persistentvolumeclaims/data")
            if claim["status"]["phase"] != "Bound":
                raise NotYet(f"the claim: {self._state(claim)}")
            if not holds(pod := self._need(f"{self._here}/pods/keeper"), "Ready"):
                raise NotYet(f"its pod: {self._state(pod)}")
            _expect("keeper", self._run("keeper", "tail", "-n", "1", "/www/index.html"))

        self._wait("a volume", probe)
        return f"a pod on {node} wrote to a {objects.STORAGE_CLASS} volume"

    @property
    def _here(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}"

    def _create(self, plural: str, item: Object) -> Object:
        return self.api.insist("POST", f"{self._here}/{plural}", item)

    def _need(self, path: str) -> Object:
        if not (found := self.api.get(path)):
            raise NotYet(f"{path} does not exist")
        return found

    def _wait(self, what: str, probe: Callable[[], object]) -> None:
        pulls = Pulls(self.api.items, lambda: [pods_in(self.namespace)])
        wait_for(what, probe, self.order.timeout, 0.5, pulls.idle)

    def _each_pod(self, what: str, probe: Callable[[str], None]) -> None:
        pending = list(self.started)

        def troubles() -> Iterable[str]:
            for pod in list(pending):
                try:
                    probe(pod)
                    pending.remove(pod)
                except NotYet as error:
                    yield f"on {self.places[pod]}: {error}"

        def sweep() -> None:
            # A probe that fails is slow, so a few are enough for one round.
            if seen := [trouble for _, trouble in zip(range(MOST_NAMED), troubles())]:
                raise NotYet("; ".join(seen))

        self._wait(what, sweep)

    def _kubectl(self, *arguments: str) -> str:
        try:
            return self.kubectl.run(f"--namespace={self.namespace}", *arguments, patience=0)
        except Failure as error:
            raise NotYet(" ".join(str(error).rpartition("Last seen: ")[2].split())) from None

    def _run(self, pod: str, *command: str) -> str:
        return self._kubectl("exec", pod, "--", *command)

    def _page(self, pod: str, address: str) -> str:
        return self._run(pod, "timeout", "10", "wget", "-q", "-T", "3", "-O", "-", f"http://{address}:{PORT}/")

    def _events(self, item: Object) -> list[Object]:
        events = self.api.items(f"{self._here}/events?fieldSelector=involvedObject.uid={item['metadata']['uid']}")
        return sorted(events, key=lambda event: event.get("lastTimestamp") or "")

    def _state(self, item: Object) -> str:
        if not item:
            return "it was deleted"
        states = [state for each in item["status"].get("containerStatuses", ()) for state in each["state"].values()]
        said = [each["message"] for each in (*self._events(item), *states) if each.get("message")]
        ended = [f"exit status {state['exitCode']}" for state in states if "exitCode" in state]
        return ", ".join([item["status"]["phase"], *ended, *said[-1:]])


def _expect(wanted: str, output: str) -> None:
    if wanted not in output:
        raise NotYet(f"{output[-200:]!r}, without {wanted!r}")
