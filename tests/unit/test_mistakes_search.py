"""Operations crossed with mistakes in the inventory, damaged files and dead hosts. Each is refused, or does no harm."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils import layout
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.pki import rings
from ansible_collections.keelson.k8s.plugins.plugin_utils.deciding import etcd_care, removal, reset, rotation
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from tests.unit import test_restore
from tests.unit.fleet import EVERYONE, SERVERS
from tests.unit.test_leaving import planned, shop
from tests.unit.test_mistakes import damage, drop, without_token

CASES = 120


class Case:
    """`machine` says which machine each name of the inventory leads to. A machine is called as it was built."""

    def __init__(self, seed):
        self.random, self.fleet, self.story = random.Random(seed), shop(), []
        self.addresses = dict(self.fleet.addresses)
        self.machine = {name: name for name in EVERYONE}
        self.fleet.finds(*SERVERS, rings={rings.ENCRYPTION: [rings.Key("mark", "name")]})
        self.fleet.finds_record(*EVERYONE, generation=self.random.randrange(2))
        for _ in range(self.random.randrange(3)):
            self.do(self.random.choice([self.damage_a_key, self.lose_a_token]), SERVERS)
        self.dead = set(self.random.sample(EVERYONE, self.random.choice([0, 0, 1, 1, 2])))
        self.members = set(SERVERS) - self.dead
        if len(self.members) < 2:
            self.fleet.finds_part("etcd", *SERVERS, healthy=False).finds(*SERVERS, nodes=None)
        self.fleet.switch_off(*self.dead)
        for _ in range(self.random.randrange(3)):
            mistakes = [self.drop, self.add_twin, self.rename, self.move, self.swap, self.stray]
            self.do(self.random.choice(mistakes), sorted(self.machine))
        self.named = self.random.choice(sorted(self.machine))

    def __repr__(self):
        return f"{self.story}, dead {sorted(self.dead)}, node={self.named}"

    def do(self, step, names):
        step(name := self.random.choice(names))
        self.story.append(f"{step.__name__} {name}")

    def damage_a_key(self, name):
        damage(self.fleet, self.random.choice(layout.CLUSTER_KEYS), name)

    def lose_a_token(self, name):
        without_token(self.fleet, name)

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
        self.fleet.groups[name] = frozenset([self.random.choice(["kube_node", "kube_control_plane", "etcd"])])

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
    assert not {"etcd_found", "fence"} & steps.keys()
    assert not case.machines(steps.get("etcd_join", ())) & set(SERVERS)
    assert all(order["gates"] for order in steps.get("etcd_roll", {}).values())
    assert set(outcome.record.servers.values()) >= {case.addresses[name] for name in SERVERS}
    for offer in steps.get("keys_offer", {}).values():
        assert not offer["make"] and not case.fleet.seen[offer["donor"]].damaged_keys


def remove(case):
    steps = planned(removal, case.fleet, case.named).steps
    (forgotten,) = steps["forget"].values()
    assert case.machines(steps.get("clean", ())) <= {case.named} and forgotten["nodes"] == [case.named]
    assert forgotten["members"] == ([f"https://{case.addresses[case.named]}:2380"] if case.named in SERVERS else [])
    assert len(case.members - {case.named}) >= 2
    assert any(
        len(seen.keys) == len(layout.CLUSTER_KEYS) for n, seen in case.fleet.seen.items() if seen and n != case.named
    )


def reset_one(case):
    cleaned = case.machines(planned(reset, case.fleet, case.named).steps["clean"])
    assert cleaned <= {case.named}
    left = case.members - cleaned
    assert left == case.members or len(left) >= min(2, len(case.members))


def reset_all(case):
    steps = planned(reset, case.fleet).steps
    if case.machines(steps["clean"]) & set(SERVERS):
        (maker,) = steps["backup"]
        assert not case.fleet.seen[maker].damaged_keys and case.machines(steps["clean"]) >= case.members


def stop(case):
    cluster = case.fleet.cluster(found := Problems())
    problems = etcd_care.relevant(found, "stop")
    stopped = case.machines(etcd_care.Planner(cluster, case.named, case.fleet.seen, problems).stop())
    problems.stop_if_any()
    assert stopped <= {case.named} and (len(case.members - stopped) >= 2 or len(case.members) < 2)


def rotate(case):
    cluster = case.fleet.cluster(problems := Problems())
    steps = rotation.decide(cluster, rotation.Wish((rings.ENCRYPTION,), [], False, True), problems).steps
    assert case.machines(steps["claim"]) >= set(SERVERS)


def restore(case):
    """By an operator who vouches for exactly the dead."""
    record = next((seen.record for seen in case.fleet.seen.values() if seen and seen.record.name == "shop"), None)
    dead = [name for name in {*SERVERS, *case.machine} if case.machine.get(name, name) in case.dead]
    steps, _ = test_restore.planned(case.fleet, record, confirm="shop", etcd_restore_fenced=dead)
    assert case.machines(steps["halt"]) >= case.members


@pytest.mark.parametrize("operation", [converge, remove, reset_one, reset_all, stop, rotate, restore])
def test_an_operation_is_refused_or_does_no_harm(operation):
    ends = Counter()
    for case in (Case(f"{operation.__name__} {number}") for number in range(CASES)):
        # Without one, every playbook stops before it plans.
        if any("kube_control_plane" in groups for groups in case.fleet.groups.values()) and any(
            case.fleet.seen.values()
        ):
            try:
                operation(case)
                ends["planned"] += 1
            except Failure:
                ends["refused"] += 1
            except Exception as error:
                raise AssertionError(case) from error
    assert min(ends["planned"], ends["refused"]) >= 3, ends
