"""Which key files count."""

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.backup import keys as backed_up
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.pki import keys, rings

RECIPE = keys.Recipe("ecdsa-p256", 86400, {})
RINGS = (*rings.AUTHORITIES, rings.ENCRYPTION)
OLD, NEW = ({ring: keys._new(ring, RECIPE) for ring in RINGS} for _ in range(2))


def files(*generations, in_use=0):
    return {
        name: text
        for ring in RINGS
        for name, text in rings.files_of(ring, [each[ring] for each in generations], generations[in_use][ring]).items()
    }


HELD = files(OLD)


@pytest.mark.parametrize("name", HELD)
def test_a_file_that_is_empty_cut_short_or_overwritten_is_damaged_and_no_other_ring_with_it(name):
    text = HELD[name]
    for damaged in ("", text[:100], text[:-30], "\0" * len(text), text.replace(text[70:-70], "A" * 64)):
        lost = HELD.keys() - rings.sound({**HELD, name: damaged}).keys()
        assert name in lost and {each.partition(".")[0] for each in lost} == {name.partition(".")[0]}


@pytest.mark.parametrize("pair", rings.FILES.values())
def test_halves_of_two_pairs_are_both_unknown(pair):
    assert HELD.keys() - rings.sound({**HELD, pair[1]: files(NEW)[pair[1]]}).keys() == set(pair)


def test_every_moment_of_a_rotation_is_sound():
    phases = [HELD, files(OLD, NEW), files(OLD, NEW, in_use=1), files(NEW)]
    for number, after in enumerate(phases[1:]):
        half_way = {**phases[number], **{shared: after[shared] for shared, _ in rings.FILES.values()}}
        assert rings.sound(half_way) == half_way and rings.sound(after) == after


def test_a_restore_takes_each_pair_from_where_it_is_sound():
    def as_found(held, **cut):
        return backed_up.sound({name: text.encode()[: cut.get(name)] for name, text in held.items()})

    host, backup = as_found(HELD, **{"pki/ca.key": 100}), as_found(HELD, **{"pki/sa.key": 100})
    assert backed_up.choose(host, backup) == as_found(HELD)
    with pytest.raises(Failure, match=r"The backup's copy is damaged, and this host lacks pki/ca\.key"):
        backed_up.choose(host, host)
