"""One Helm release of a test's own, in a namespace of its own, on the shared API server."""

import json
import secrets
from dataclasses import replace

import yaml

from ansible_collections.keelson.k8s.plugins.module_utils import commands
from ansible_collections.keelson.k8s.plugins.module_utils.addons import runner
from ansible_collections.keelson.k8s.plugins.module_utils.addons.order import OPERATORS, AddonPlan
from ansible_collections.keelson.k8s.plugins.module_utils.decoder import decode
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons import registry
from lab import tools
from tests.unit.addon_clusters import cluster


class Releases:
    def __init__(self, server, directory):
        self.server, self.kubectl, self.directory = server, server.kubectl, directory
        self.namespace, self.chart = f"helm-{secrets.token_hex(4)}", directory / "shop"
        self.program = str(tools.directory() / "helm")
        (self.chart / "templates").mkdir(parents=True)
        (self.chart / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.2.3\n")

    def holds(self, *objects):
        """Gives the chart these objects, or texts."""
        texts = (each if isinstance(each, str) else yaml.safe_dump(each) for each in objects)
        (self.chart / "templates/all.yaml").write_text("\n---\n".join(texts))

    def order(self, **settings):
        order = decode(AddonPlan, registry.order(cluster(**settings), None))
        steps = [step for step in order.steps if step.name.startswith(OPERATORS)]
        return replace(order, kubectl=self.kubectl.program, helm=self.program, steps=steps)

    def carry_out(self, order, check=False):
        result = runner.carry_out(order, str(self.server.kubeconfig), check, str(self.directory / "cache"))
        # Those of other tests.
        return {**result, "notes": [note for note in result["notes"] if "no longer lists" not in note]}

    def entry(self, **fields):
        return {"name": "shop", "namespace": self.namespace, "chart": str(self.chart), **fields}

    def run(self, check=False, settings=None, **fields):
        return self.carry_out(self.order(kube_helm_releases=[self.entry(**fields)], **(settings or {})), check)

    def helm(self, *words, **options):
        where = (f"--kubeconfig={self.server.kubeconfig}", f"--namespace={self.namespace}")
        return commands.run([self.program, *where, *map(str, words)], **options)

    def history(self):
        return [each["status"] for each in json.loads(self.helm("history", "shop", "--output=json"))]

    def by_hand(self, *words):
        return self.kubectl.run(f"--namespace={self.namespace}", *words)

    def get(self, kind, name):
        """None also for one that is being deleted, which a finalizer may hold up for good here."""
        found = self.kubectl.query(kind, name, f"--namespace={self.namespace}", "--ignore-not-found")
        return found[0] if found and "deletionTimestamp" not in found[0]["metadata"] else None
