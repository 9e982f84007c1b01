#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: kube_apply
short_description: Apply Kubernetes manifests, wait for them, and prune what was dropped
version_added: 0.1.0
description:
  - Applies objects to any cluster with the host's C(kubectl), server-side. It takes over the fields that the manifests
    name, removes those that its O(field_manager) applied earlier and no longer names, and leaves all others alone.
  - B(A second task on the same object replaces what the first applied,) since tasks share one field manager.
    To change some fields and leave the rest, use O(state=patched), or give each task a O(field_manager) of its own.
    Outside a set, a manifest with nothing but metadata is refused if it would remove an object's content.
  - What a plain C(kubectl apply) has set is taken over whole, under any O(field_manager), so a field that the manifest
    lacks is removed. Fields of Helm, of controllers and of C(cluster.yml) stay.
  - Every source is read and every kind checked before anything is applied. A source that holds no object is refused.
    The API server then rehearses the objects, and only those that would change are sent. An object whose namespace or
    CRD is new is judged once that exists.
  - Namespaces and CRDs go first and are awaited. Custom objects go last.
  - The pods of a Deployment, DaemonSet or StatefulSet are replaced when a ConfigMap or Secret that they use changes
    in the same task. The pod template carries a digest for that, in the annotation C(keelson.k8s/configuration).
  - Errors that pass are tried again, an API server that does not answer for 60 seconds and an admission webhook
    that is not serving for O(timeout). Any other error ends the task at once.
author: The keelson.k8s maintainers (!UNKNOWN)
requirements:
  - kubectl, on the host
attributes:
  check_mode:
    description:
      - Uses the API server's dry run.
      - An object whose namespace or custom kind does not exist counts as created, since an earlier task may make it.
    support: full
  diff_mode:
    description: Shows each object before and after. Of a Secret's data it shows the keys, and which of them change.
    support: full
options:
  definition:
    description: An object, YAML or JSON text with any number of them, or a list of either.
    type: raw
    aliases: [resource_definition]
  definitions:
    description: As O(definition). All sources of a task are applied together.
    type: raw
  kind:
    description: The kind, for a O(definition) that is a mapping without one. With O(name), it needs no definition.
    type: str
  name:
    description: Likewise, the object's name.
    type: str
  api_version:
    description: Likewise, its C(apiVersion). With O(kind) or O(name), the default is V(v1).
    type: str
  src:
    description:
      - A file or directory on the controller, or a list of them. Each is found as by M(ansible.builtin.copy), and
        may be encrypted with Ansible Vault. Nothing in it is templated.
      - A URL counts as one of O(urls).
    type: raw
  template:
    description:
      - A template on the controller, or a list of them. Each is found as by M(ansible.builtin.template).
      - In place of a path, a mapping may give C(path) with any of that module's options C(trim_blocks),
        C(lstrip_blocks), C(newline_sequence), and those that end in C(_start_string) or C(_end_string).
    type: raw
  files:
    description:
      - YAML or JSON files on the host, of up to 64 MiB each.
      - A directory stands for the C(.yaml), C(.yml) and C(.json) files directly in it.
    type: list
    elements: path
    default: []
  urls:
    description: Manifests for the host to download. Each is a URL, or a mapping with C(url) and C(sha256).
    type: list
    elements: raw
    default: []
  kustomize:
    description: Directories on the host that hold a kustomization.
    type: list
    elements: path
    default: []
  texts:
    description: A list of YAML texts. Each may be a mapping with C(text), and a C(name) for error messages.
    type: raw
  patches:
    description:
      - A list of changes to the manifests, made in order before they are applied. One that matches nothing is an error.
      - Each is a strategic merge patch that names a C(kind) and a C(metadata.name), or a mapping with C(target)
        and C(patch). There C(patch) is a list of JSON 6902 operations or a strategic merge patch.
      - An entry, or its C(patch), may be YAML text.
      - As in kustomize, a target has any of C(group), C(version), C(kind), C(namespace) and C(name), which are
        regular expressions, and C(labelSelector) and C(annotationSelector).
      - "C($patch: delete) at the top of a patch leaves the object out."
      - In a custom object, a merge patch replaces lists whole.
    type: raw
  images:
    description:
      - Replacements for containers' images, by name, with or without the tag.
      - A replacement without a tag or digest keeps the original's. A name that no container uses is ignored.
    type: dict
    default: {}
  namespace:
    description: The namespace for objects that name none. The default is V(default), whatever the context says.
    type: str
  field_manager:
    description:
      - The name under which the API server records the fields as this task's. The default is V(keelson).
      - Keep it once it is chosen. Fields that were applied under another name are not removed.
    type: str
  set_name:
    description:
      - Makes the objects a named set, which can be pruned and removed as a whole.
      - Members carry the annotation C(keelson.k8s/set) and are listed in the ConfigMap C(keelson-set-NAME) in
        C(kube-system). Only an object with both is ever pruned.
      - An object belongs to the set that applied it last, a namespace to the first, and an add-on's to the add-on.
      - Names that begin with C(addon-) or C(extra-) are those of the sets of C(cluster.yml).
    type: str
  prune:
    description:
      - Remove members of O(set_name) that the manifests no longer hold, after all else has succeeded.
      - PersistentVolumeClaims and PersistentVolumes are never pruned, nor is an object that owns one. See RV(kept).
    type: bool
    default: false
  state:
    description:
      - With V(patched), merge the given fields into objects that exist, and remove only those given as V(null).
        Lists are merged by their keys, except in a custom object. An object that does not exist is a warning.
      - With V(absent), remove the set O(set_name), or without one the objects in the manifests. Claims and volumes
        among them are deleted too.
      - Neither this nor O(prune) removes a CRD or namespace that holds other objects. See RV(kept).
    type: str
    choices: [present, patched, absent]
    default: present
  wait:
    description:
      - Wait until Deployments, DaemonSets and StatefulSets have rolled out, Jobs are complete, APIServices are
        available and removed objects are gone.
      - A rollout that fails is reported with a pod's events and last log lines.
      - A Job that has deleted itself counts as complete, unless its events say that it failed. Each run makes it again.
    type: bool
    default: true
  timeout:
    description: The seconds that each wait may take.
    type: int
    default: 300
    aliases: [wait_timeout]
  kubectl:
    description: The program, as a path or as a name to look for.
    type: path
    default: kubectl
  kubeconfig:
    description: A kubeconfig on the host. The default is kubectl's own.
    type: path
  context:
    description: The context to use. The default is the kubeconfig's current one.
    type: str
notes:
  - The module keeps its arguments out of its result and the host's journal, and Secrets' values out of its messages.
    Ansible itself still hands task arguments to callback plugins; set C(no_log) if yours record them.
"""

EXAMPLES = r"""
- name: Apply a template from the controller, and remove what it no longer holds
  keelson.k8s.kube_apply:
    kubeconfig: /etc/kubernetes/admin.conf
    set_name: shop
    prune: true
    template: shop.yml.j2

- name: Apply a file from the controller
  keelson.k8s.kube_apply:
    src: service.yml
    namespace: shop
  register: service

- name: Show the address that it got
  ansible.builtin.debug:
    var: service.result.spec.clusterIP

- name: Change one field, and leave the rest
  keelson.k8s.kube_apply:
    state: patched
    api_version: apps/v1
    kind: Deployment
    namespace: shop
    name: web
    definition:
      spec: {replicas: 5}

- name: Apply a published manifest with changes
  keelson.k8s.kube_apply:
    urls:
      - url: https://example.com/app/v1.2.0/app.yaml
        sha256: "{{ app_sha256 }}"
    images:
      example.com/app: registry.example.org/app
    patches:
      - kind: Deployment
        metadata: {name: app}
        spec: {replicas: 3}
      - target: {kind: Service, name: app}
        patch:
          - {op: add, path: /spec/type, value: LoadBalancer}

- name: Remove a set
  keelson.k8s.kube_apply:
    set_name: shop
    state: absent
"""

RETURN = r"""
changes:
  description: What was done, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [created Namespace shop, updated Deployment shop/web, removed Service shop/old]
kept:
  description:
    - Objects that were not removed, and why. Each is also a warning.
    - They stay in their set. A CRD or namespace goes once it is empty.
  returned: success
  type: list
  elements: str
  sample: ["kept Namespace shop: it holds PersistentVolumeClaim shop/orders"]
objects:
  description: The C(apiVersion), C(kind), C(metadata.name) and C(metadata.namespace) of every object in the manifests.
  returned: success
  type: list
  elements: dict
result:
  description:
    - The object as the cluster has it after the wait, or in check mode would. Empty with O(state=absent).
    - If the manifests hold several, C(results) lists them in the order of applying, each as C(result) with C(changed).
    - A Secret has its keys, with V((hidden\)) for each value. C(metadata.managedFields) is left out.
  returned: success
  type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.apply import options
from ..module_utils.apply.converge import converge
from ..module_utils.apply.kubectl import Kubectl


class DiscreetModule(AnsibleModule):
    """Does not repeat its arguments, which may hold Secrets. `no_log` on them would blank every name in the result."""

    def _log_invocation(self) -> None:
        pass

    def _return_formatted(self, kwargs: dict[str, Any]) -> None:
        # They have become warnings.
        kwargs.pop("cautions", None)
        super()._return_formatted({**kwargs, "invocation": {}})  # type: ignore[no-untyped-call]


def apply(params: dict[str, Any], check: bool, diff: bool) -> dict[str, Any]:
    kubectl = Kubectl(params["kubectl"], params["kubeconfig"], params["context"])
    return options.result(converge(kubectl, options.request(params), check), diff)


def main() -> None:
    module = DiscreetModule(  # type: ignore[no-untyped-call]
        argument_spec={
            "definition": {"type": "raw", "aliases": ["resource_definition"]},
            "definitions": {"type": "raw"},
            "kind": {"type": "str"},
            "name": {"type": "str"},
            "api_version": {"type": "str"},
            # The action turns these two into texts.
            "src": {"type": "raw"},
            "template": {"type": "raw"},
            "files": {"type": "list", "elements": "path", "default": []},
            "urls": {"type": "list", "elements": "raw", "default": []},
            "kustomize": {"type": "list", "elements": "path", "default": []},
            "texts": {"type": "raw"},
            "patches": {"type": "raw"},
            "images": {"type": "dict", "default": {}},
            "namespace": {"type": "str"},
            "field_manager": {"type": "str"},
            "set_name": {"type": "str"},
            "prune": {"type": "bool", "default": False},
            "state": {"type": "str", "choices": ["present", "patched", "absent"], "default": "present"},
            "wait": {"type": "bool", "default": True},
            "timeout": {"type": "int", "default": 300, "aliases": ["wait_timeout"]},
            "kubectl": {"type": "path", "default": "kubectl"},
            "kubeconfig": {"type": "path"},
            "context": {"type": "str"},
        },
        supports_check_mode=True,
    )
    entry.report(module, lambda: apply(module.params, module.check_mode, module._diff))


if __name__ == "__main__":
    main()
