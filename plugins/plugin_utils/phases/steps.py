"""Every step of every playbook, in the order in which it runs.

A planner gives a step its hosts, each with an order. A task, `keelson.k8s._step: {name: NAME}`, carries the orders out.
tests/unit/test_steps.py holds the tasks, the modules and the planners against this list.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

STEPS: dict[str, Step] = {}
REFERENCE = "result of"


@dataclass(frozen=True)
class Step:
    name: str
    # The play takes its hosts from `keelson_plays.PLAY`, which has those of all its steps.
    play: str
    # MODULE.FUNCTION. Or another step, to whose order this one's is added: a call costs half a second by itself.
    runs: str | Step
    # In the plan that cluster.yml prints as it begins.
    words: str = ""
    # What is done, to what and why, in the report at its end. Changes to components are told without this.
    change: tuple[str, str, str] | None = None
    # It disturbs what runs, or leads up to that. Hosts take it in a rolling order, so a role alone refuses it.
    rolls: bool = False
    # It changes objects of the API, which the report lists.
    reports: bool = False
    # Its task registers the result as keelson_NAME, for the report or a later step.
    registers: bool = False
    # The variable that holds its plan.
    plan: str = "keelson_plan"

    def __post_init__(self) -> None:
        assert self.name not in STEPS and (self.registers or not self.reports), self.name
        STEPS[self.name] = self

    def result(self, host: str, *keys: str) -> dict[str, Any]:
        """Stands in a later step's order for a part of what this one returns on `host`, or for None."""
        assert self.registers, self.name
        return {REFERENCE: [self.name, host, *keys]}


CONVERGE, RECORD_ON_HOST, BACK_UP = "_converge.converge", "_keys.claim", "_backup.back_up"
HAND_OUT_KUBECONFIG, SEND_BACKUP, OPEN_BACKUP = "_kubeconfig.hand_out", "_restore.send", "_restore.open_source"

# cluster.yml

REACH = Step("reach", "plan", "_reach.find_obstacles", registers=True)

FENCE = Step(
    "fence",
    "missed_restore",
    "_restore.halt",
    "stop what has missed a restore",
    ("stop", "etcd and the control plane", "it has missed a restore"),
    rolls=True,
)
RESTORE_LEFTOVERS = Step(
    "restore_leftovers",
    "missed_restore",
    "_restore_state.finish",
    "clear what a restore has left",
    ("remove", "what a restore has left", ""),
)

STORE_TRIAL = Step(
    "store_trial", "store_trial", "_backup.try_store", "try the backup store", ("try", "the backup store", "it is new")
)

PREPARE = Step("prepare", "prepare", CONVERGE)
HOST_START = Step("host_start", "prepare", PREPARE, "prepare the system")
CONTAINERD_START = Step("containerd_start", "prepare", PREPARE, "install or update containerd")
DOWNLOAD = Step("download", "prepare", PREPARE, "download binaries")
EARLY_PULL = Step("early_pull", "prepare", PREPARE)
IMAGES = Step("images", "prepare", "_converge.load", "load the bundle's images", ("load", "the bundle's images", ""))
UPGRADE_BACKUP = Step(
    "upgrade_backup",
    "before_upgrade",
    BACK_UP,
    "back up before the upgrade",
    ("back up", "etcd and the keys", "an upgrade begins"),
    rolls=True,
)
UPGRADE_REHEARSAL = Step(
    "upgrade_rehearsal",
    "before_upgrade",
    UPGRADE_BACKUP,
    "rehearse the upgrade",
    ("rehearse", "the upgrade", "a minor version changes"),
)
UPGRADE_NOTICE = Step("upgrade_notice", "before_upgrade", "_upgrade.notice")
RECORD = Step("record", "pki", RECORD_ON_HOST, change=("update", "the cluster's record", ""))
KEYS_OFFER = Step("keys_offer", "pki", "_keys.hand_over", registers=True)
PKI_START = Step("pki_start", "pki", CONVERGE)
KEYS_ACCEPT = Step("keys_accept", "pki", PKI_START, "copy the cluster's keys", ("copy", "the cluster's keys", ""))

ETCD_BOOTSTRAP = Step("etcd_bootstrap", "etcd_bootstrap", "_etcd.bootstrap", "bootstrap etcd")
ETCD_QUORUM = Step("etcd_quorum", "etcd_bootstrap", "_etcd.await_quorum")
EXTERNAL_CLAIM = Step("external_claim", "etcd_bootstrap", "_etcd.admit", "claim the external etcd")
FORMED = Step("formed", "etcd", RECORD_ON_HOST)
ETCD_START = Step("etcd_start", "etcd", CONVERGE, "start or update etcd")
ETCD_TOKEN = Step(
    "etcd_token", "etcd", ETCD_START, change=("update", "the record of etcd's data", "it is missing or damaged")
)

ETCD_JOIN = Step(
    "etcd_join", "etcd_rolling", "_etcd.join", "join etcd", ("join", "etcd", "it is no voting member"), rolls=True
)
ETCD_ROLL = Step("etcd_roll", "etcd_rolling", CONVERGE, "restart etcd, one member at a time", rolls=True)

NETWORK = Step("network", "control_plane", CONVERGE, "update the balancer and routes")
EXTERNAL_CHECK = Step("external_check", "control_plane", "_etcd.admit")
TOOLS = Step("tools", "control_plane", CONVERGE, "install or update the command-line tools")
CONTROL_PLANE_START = Step("control_plane_start", "control_plane", CONVERGE, "start or update the control plane")
TIMERS = Step("timers", "control_plane", CONTROL_PLANE_START, "install or update the timers and the keelson command")

CONTROL_PLANE_ROLL = Step(
    "control_plane_roll", "control_plane_rolling", CONVERGE, "restart the control plane, one host at a time", rolls=True
)

REGISTER = Step("register", "register", "_nodes.register", reports=True, registers=True)

NODE_START = Step("node_start", "nodes", CONVERGE, "start or update the kubelet")

# Also maintain.yml, which has no restarts, and alone withdraws for a reboot.
MAINTENANCE_BEGIN = Step("maintenance_begin", "nodes_rolling", "_maintenance.begin", rolls=True)
DRAIN = Step(
    "drain",
    "nodes_rolling",
    "_drain.empty_nodes",
    "drain, in batches",
    ("drain", "the node", "its kubelet goes up a minor version, or its containerd is replaced"),
    rolls=True,
)
RUNTIME_TAKEOVER = Step(
    "runtime_takeover", "nodes_rolling", "_adopt.replace_containerd", "replace the foreign containerd", rolls=True
)
CONTAINERD_ROLL = Step("containerd_roll", "nodes_rolling", CONVERGE, "restart containerd, in batches", rolls=True)
NODE_ROLL = Step("node_roll", "nodes_rolling", CONVERGE, "restart the kubelet, in batches", rolls=True)
NODE_APPROVE = Step("node_approve", "nodes_rolling", "_nodes.approve")
NODE_CHECK = Step("node_check", "nodes_rolling", "_nodes.verify")
MAINTENANCE_WITHDRAW = Step("maintenance_withdraw", "nodes_rolling", "_maintenance.withdraw", registers=True)
MAINTENANCE_RETURN = Step("maintenance_return", "nodes_rolling", "_maintenance.come_back")
UNCORDON = Step("uncordon", "nodes_rolling", "_drain.open_node")
MAINTENANCE_END = Step("maintenance_end", "nodes_rolling", "_maintenance.end")

APPROVE = Step("approve", "api", "_nodes.approve", reports=True, registers=True)
ADDON_TOOLS = Step("addon_tools", "api", CONVERGE, "install the tools that the add-ons need")
ADDON_VERSIONS = Step(
    "addon_versions", "api", RECORD_ON_HOST, change=("update", "the cluster's record", "an add-on's version changes")
)
REFRESH = Step("refresh", "api", "_rotate.refresh", reports=True, registers=True)
ADDONS = Step("addons", "api", "_addons.apply", reports=True, registers=True)
INGRESS = Step("ingress", "api", "_nodes.publish", reports=True, registers=True)
VERIFY = Step("verify", "api", "_nodes.verify", reports=True, registers=True)
GRANT = Step("grant", "api", VERIFY)
KUBECONFIG = Step("kubeconfig", "api", VERIFY)

POLICY_RULES = Step(
    "policy_rules",
    "policy_rules",
    "_reset.clear_policies",
    change=("remove", "the rules of NetworkPolicy", "kube_network_policy is off"),
)

ENCRYPT = Step(
    "encrypt", "migrate", "_rotate.encrypt", "encrypt the Secrets", ("rewrite", "the Secrets", "some are not encrypted")
)
MIGRATE = Step(
    "migrate", "migrate", "_upgrade.migrate", "migrate stored objects", ("rewrite", "the stored objects", "")
)

# etcd_backup.yml, etcd_stop.yml, etcd_start.yml and etcd_defrag.yml

BACKUP = Step("backup", "backup", BACK_UP, registers=True)
BACKUP_OFFSITE = Step("backup_offsite", "backup", "_backup.note_offsite")
MEMBER_STOP = Step("member_stop", "member_stop", "_etcd.stop")
MEMBER_START = Step("member_start", "member_start", "_etcd.start")
MEMBER_AWAIT = Step("member_await", "member_start", "_etcd.await_started")
DEFRAG = Step("defrag", "defrag", "_defrag.defrag")

# etcd_restore.yml plans three times, as blank hosts learn from the backup which cluster they are.

RESTORE_SEARCH = Step("restore_search", "restore", "_restore.look", registers=True)

_of_source = partial(Step, play="restore", plan="keelson_source")
RESTORE_COLLECT = _of_source("restore_collect", runs=SEND_BACKUP)
RESTORE_OPEN = _of_source("restore_open", runs=OPEN_BACKUP, registers=True)
RESTORE_LEND = _of_source("restore_lend", runs="_keys.hand_over", registers=True)
RESTORE_DISCARD = _of_source("restore_discard", runs="_restore_state.discard")

_of_restore = partial(Step, play="restore", plan="keelson_restore")
RESTORE_PREPARE = _of_restore("restore_prepare", runs="_restore.prepare", registers=True)
RESTORE_BACKUP = _of_restore("restore_backup", runs=BACK_UP)
RESTORE_BEGIN = _of_restore("restore_begin", runs="_restore_state.begin", registers=True)
RESTORE_HALT = _of_restore("restore_halt", runs="_restore.halt")
RESTORE_ADOPT = _of_restore("restore_adopt", runs="_restore.adopt")
RESTORE_RESUME = _of_restore("restore_resume", runs="_restore.resume", registers=True)
RESTORE_JOIN = _of_restore("restore_join", runs=RESTORE_RESUME)
RESTORE_TIDY = _of_restore("restore_tidy", runs=RESTORE_RESUME)

# Planned for every node. The play has only those that the restored API lacks.
RESTORE_REJOIN = Step("restore_rejoin", "restore_rejoin", "_restore.stop_kubelet")

RESTORE_SETTLE = _of_restore("restore_settle", play="restore_finish", runs="_restore.settle")
RESTORE_FINISH = _of_restore("restore_finish", play="restore_finish", runs="_restore_state.finish")

# rotate_ca.yml and rotate_encryption_key.yml

ROTATION_BACKUP = Step("rotation_backup", "rotate", BACK_UP)
ROTATION_SERVE = Step("rotation_serve", "rotate", "_rotate.serve")
ROTATION_REWRITE = Step("rotation_rewrite", "rotate", "_rotate.rewrite")
ROTATION_RECORD = Step("rotation_record", "rotate", RECORD_ON_HOST)
ROTATION_SHAPE = Step("rotation_shape", "rotate", "_rotate.shape", registers=True)
ROTATION_ACCEPT = Step("rotation_accept", "rotate", "_keys.take")

# remove_node.yml and reset.yml

REMOVAL_DRAIN = Step("removal_drain", "removal_drain", "_drain.empty_nodes")
REMOVAL_UPDATE = Step("removal_update", "removal_update", CONVERGE)
REMOVAL_RECORD = Step("removal_record", "removal_update", RECORD_ON_HOST)
REMOVAL_WITHDRAW = Step("removal_withdraw", "removal_withdraw", "_reset.withdraw")
REMOVAL_FORGET = Step("removal_forget", "removal_forget", "_reset.forget")
REMOVAL_KUBECONFIG = Step("removal_kubeconfig", "removal_forget", HAND_OUT_KUBECONFIG)
REMOVAL_BACKUP = Step("removal_backup", "removal_backup", BACK_UP, registers=True)
RESET_BACKUP = Step("reset_backup", "reset_backup", BACK_UP)
CLEAN = Step("clean", "clean", "_reset.clean")

# adopt.yml: swap, then undo, then commit

ADOPT_PREPARE = Step("adopt_prepare", "adopt", "_adopt.prepare", "save the way back, and take the keys")
ADOPT_ADMIT = Step("adopt_admit", "adopt", "_adopt.admit")
ADOPT_OFFER = Step("adopt_offer", "adopt", "_keys.hand_over", registers=True)
ADOPT_EQUIP = Step("adopt_equip", "adopt", "_adopt.equip", "issue certificates, and start the balancers")
ADOPT_BACKUP = Step("adopt_backup", "adopt", BACK_UP, "back up")
ADOPT_BEGIN = Step("adopt_begin", "adopt", RECORD_ON_HOST)
SWAP_KUBELET = Step("swap_kubelet", "swap_nodes_rolling", "_adopt.swap_kubelet", "swap kubelets, in batches")
SWAP_APPROVE = Step("swap_approve", "swap_nodes_rolling", "_adopt.approve_kubelet")
SWAP_SERVERS = Step("swap_servers", "servers_rolling", "_adopt.swap_servers", "swap servers, one host at a time")
RETURN_SERVERS = Step(
    "return_servers", "servers_rolling", "_adopt.return_servers", "give servers back, one host at a time"
)
RETURN_KUBELET = Step(
    "return_kubelet", "return_nodes_rolling", "_adopt.return_kubelet", "give kubelets back, in batches"
)
ADOPT_TIMERS = Step("adopt_timers", "adopt_end", CONVERGE, "install the timers and the keelson command")
ADOPT_RECORD = Step("adopt_record", "adopt_end", RECORD_ON_HOST)
RETURN_FILES = Step("return_files", "adopt_end", "_adopt.put_files_back", "put the old certificates and files back")
RETURN_API = Step("return_api", "adopt_end", "_adopt.withdraw")
ERASE = Step("erase", "adopt_end", "_adopt.erase", "remove our programs and records")
COMMIT_API = Step("commit_api", "adopt_end", "_adopt.close_kubeadms_doors", "delete kubeadm's join tokens")
COMMIT_HOST = Step("commit_host", "adopt_end", "_adopt.discard_way_back", "discard the way back")

# kubeconfig.yml and smoke.yml

USER_KUBECONFIG = Step("user_kubeconfig", "user_kubeconfig", HAND_OUT_KUBECONFIG)
SMOKE = Step("smoke", "smoke", "_smoke.run")
