"""Operations crossed with mistakes in the inventory, damaged files and dead hosts. Each is refused, or does no harm."""

import itertools
import random
from collections import Counter
from dataclasses import replace

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils import layout
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.pki import rings
from ansible_collections.keelson.k8s.plugins.plugin_utils.operations import etcd as etcd_operations
from ansible_collections.keelson.k8s.plugins.plugin_utils.operations import maintain, remove_node, reset, rotate
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from tests.unit import test_restore
from tests.unit.fleet import EVERYONE, SERVERS
from tests.unit.test_mistakes import damage, drop, sick_member, without_record, without_token
from tests.unit.test_removal import planned, shop

CASES = 100
MISTAKES = ("drop", "add_twin", "rename", "move", "move_to_etcd", "swap", "stray", "other_inventory")
# Chance seldom aims an operation at the very host that is wrong. These do: the mistake, its host, and who is dead.
PLAIN = list(itertools.product(MISTAKES, ("cp3", "w1"), ((), ("cp2",), ("cp3",))))


class Case:
    """`machine` says which machine each name of the inventory leads to. A machine is called as it was built."""

    def __init__(self, seed, plain=None):
        self.random, self.fleet, self.story = random.Random(seed), shop(), []
        self.addresses = dict(self.fleet.addresses)
        self.machine = {name: name for name in EVERYONE}
        self.fleet.finds(*SERVERS, rings={ring: [rings.Key("mark", "name")] for ring in rings.PLAYBOOKS})
        self.fleet.finds_record(*EVERYONE, generation=self.random.randrange(2))
        self.cut, self.is_foreign = set(), False
        damages = [self.damage_a_key, self.lose_a_token, self.lose_the_record, self.lose_parts, self.cut_the_database]
        for damage_files in self.random.sample(damages, self.random.randrange(4) if plain is None else 0):
            for name in self.random.sample(SERVERS, self.random.choice([1, 1, 1, 2, 3])):
                self.do(damage_files, name)
        self.dead = set(plain[2] if plain else self.random.sample(EVERYONE, self.random.choice([0, 0, 0, 1, 1, 2])))
        self.members = set(SERVERS) - self.dead - self.cut
        if len(self.members) < 2:
            self.fleet.finds_part("etcd", *SERVERS, healthy=False).finds(*SERVERS, nodes=None)
        self.fleet.switch_off(*self.dead)
        for mistake in [plain[0]] if plain else self.random.choices(MISTAKES, k=self.random.choice([0, 0, 1, 2])):
            self.do(getattr(self, mistake), plain[1] if plain else self.random.choice(sorted(self.machine)))
        aims = [name for name, machine in self.machine.items() if plain and machine == plain[1]]
        self.named = aims[-1] if aims else self.random.choice(sorted(self.machine))

    def __repr__(self):
        return f"{self.story}, dead {sorted(self.dead)}, node={self.named}"

    def do(self, step, name):
        step(name)
        self.story.append(f"{step.__name__} {name}")

    def damage_a_key(self, name):
        damage(self.fleet, self.random.choice(layout.CLUSTER_KEYS), name)

    def lose_a_token(self, name):
        without_token(self.fleet, name)

    def lose_the_record(self, name):
        without_record(self.fleet, name)

    def lose_parts(self, name):
        self.fleet.loses_parts(name, *self.random.sample(sorted(self.fleet.seen[name].parts), 4))

    def cut_the_database(self, name):
        sick_member(self.fleet, name, is_damaged=True)
        self.cut.add(name)

    def other_inventory(self, name):
        """Its hosts have the same names and addresses, as behind another VPN, and the operator confirms its name."""
        self.fleet.settings["kube_cluster_name"], self.is_foreign = "staging", True

    @property
    def confirm(self):
        return self.fleet.settings["kube_cluster_name"]

    def drop(self, name):
        drop(self.fleet, name)
        del self.machine[name]

    def add_twin(self, name, groups=("kube_node",)):
        twin = f"x{len(self.story)}"
        self.fleet.add(twin, *groups).seen[twin] = self.fleet.seen[name]
        self.machine[twin] = self.machine[name]

    def rename(self, name):
        self.add_twin(name, self.fleet.groups[name])
        self.drop(name)

    def move(self, name):
        self.fleet.groups[name] = frozenset(["kube_node", "kube_control_plane"]) - self.fleet.groups[name]

    def move_to_etcd(self, name):
        self.fleet.groups[name] = frozenset(["etcd"])

    def swap(self, name):
        other = self.random.choice(sorted(self.machine))
        for table in (self.fleet.seen, self.machine):
            table[name], table[other] = table[other], table[name]

    def stray(self, name):
        """A host of another cluster."""
        self.fleet.add(stray := f"x{len(self.story)}", *self.fleet.groups[name])
        self.fleet.finds(stray, record=replace(shop().seen["w1"].record, id="feed", name="other"))
        self.machine[stray] = stray

    def machines(self, names):
        return {self.machine[name] for name in names}


def converge(case):
    outcome = case.fleet.plan()
    steps = outcome.steps
    assert not {"etcd_bootstrap", "fence"} & steps.keys()
    assert case.machines(steps.get("etcd_join", ())) & set(SERVERS) <= case.cut
    assert len(case.members) >= 2 or not case.cut
    assert not case.machines(steps.get("etcd_start", ())) & case.cut
    assert all(order["gates"] for order in steps.get("etcd_roll", {}).values())
    assert set(outcome.record.servers.values()) >= {case.addresses[name] for name in SERVERS}
    for offer in steps.get("keys_offer", {}).values():
        assert not offer["make"] and not case.fleet.seen[outcome.plan.facts["key_donor"]].damaged_keys


def remove(case):
    steps = planned(remove_node, case.fleet, case.named, confirm=case.confirm).steps
    (forgotten,) = steps["removal_forget"].values()
    assert case.machines(steps.get("clean", ())) <= {case.named} and forgotten["nodes"] == [case.named]
    assert forgotten["members"] == ([f"https://{case.addresses[case.named]}:2380"] if case.named in SERVERS else [])
    assert len(case.members - {case.named}) >= 2
    assert any(
        len(seen.keys) == len(layout.CLUSTER_KEYS) for n, seen in case.fleet.seen.items() if seen and n != case.named
    )


def reset_one(case):
    cleaned = case.machines(planned(reset, case.fleet, case.named, confirm=case.confirm).steps.get("clean", ()))
    case.is_foreign &= bool(cleaned)
    assert cleaned <= {case.named}
    left = case.members - cleaned
    assert left == case.members or len(left) >= min(2, len(case.members))


def reset_all(case):
    steps = planned(reset, case.fleet, confirm=case.confirm).steps
    if case.machines(steps["clean"]) & set(SERVERS):
        (maker,) = steps["reset_backup"]
        assert not case.fleet.seen[maker].damaged_keys and case.machines(steps["clean"]) >= case.members


def of_etcd(operation, case, node=""):
    cluster = case.fleet.cluster(problems := Problems())
    orders = getattr(
        etcd_operations.Planner(f"etcd_{operation}", cluster, node, case.fleet.seen, problems), operation
    )()
    problems.stop_if_any()
    return orders


def stop(case):
    stopped = case.machines(of_etcd("stop", case, case.named))
    assert stopped <= {case.named} and (len(case.members - stopped) >= 2 or len(case.members) < 2)


def start(case):
    assert case.machines(of_etcd("start", case)) <= case.members


def defrag(case):
    (order,) = of_etcd("defrag", case).values()
    assert set(order["endpoints"]) <= {f"https://{case.addresses[name]}:2379" for name in case.members}


def back_up(case):
    """It harms no cluster, even another than was meant, but a bad one would push out a good one."""
    case.is_foreign = False
    ((maker, order),) = of_etcd("backup", case).items()
    assert not case.fleet.seen[maker].damaged_keys and case.fleet.seen[maker].record
    assert set(order["config"]["endpoints"]) <= {f"https://{case.addresses[name]}:2379" for name in case.members}


def maintain_all(case):
    steps = planned(maintain, case.fleet).steps
    assert len(case.machines(steps["maintenance_begin"])) == len(steps["maintenance_begin"])
    assert all(order["nodes"][0]["node"] == case.machine[name] for name, order in steps["drain"].items())
    for name, order in steps["maintenance_begin"].items():
        assert case.machine[name] not in case.members or order["gates"]["etcd"]["needed"] == 2


def rotate_keys(case):
    cluster = case.fleet.cluster(problems := Problems())
    offered = case.random.choice([(rings.ENCRYPTION,), rings.AUTHORITIES])
    steps = rotate.make_plan(cluster, rotate.RotationRequest(offered, [], False, True), problems).steps
    assert (
        case.machines(steps["rotation_record"])
        >= case.machines([*steps["rotation_shape"], *steps["rotation_accept"]])
        >= set(SERVERS)
    )


def restore(case):
    """By an operator who vouches for exactly the dead."""
    record = next(
        (seen.record for seen in case.fleet.seen.values() if seen and seen.record and seen.record.name == "shop"), None
    )
    dead = [name for name in {*SERVERS, *case.machine} if case.machine.get(name, name) in case.dead]
    steps, _ = test_restore.planned(case.fleet, record, confirm=case.confirm, etcd_restore_fenced=dead)
    assert case.machines(steps["restore_halt"]) >= case.members


@pytest.mark.parametrize(
    "operation",
    [converge, remove, reset_one, reset_all, stop, start, defrag, back_up, maintain_all, rotate_keys, restore],
)
def test_an_operation_is_refused_or_does_no_harm(operation):
    ends = Counter()
    for number, plain in enumerate([*[None] * CASES, *PLAIN]):
        case = Case(f"{operation.__name__} {number}", plain)
        # Without one, every playbook stops before it plans.
        if any("kube_control_plane" in groups for groups in case.fleet.groups.values()) and any(
            case.fleet.seen.values()
        ):
            try:
                operation(case)
                assert not case.is_foreign
                ends["planned"] += 1
            except Failure:
                ends["refused"] += 1
            except Exception as error:
                raise AssertionError(case) from error
    assert min(ends["planned"], ends["refused"]) >= 3, ends
