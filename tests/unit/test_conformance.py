"""How the suite's report is counted."""

import pytest

from conformance import suite


def result(*specs):
    reports = [
        {"ContainerHierarchyTexts": ["[sig-node]"] if text else None, "LeafNodeText": text, "State": state}
        | {"LeafNodeType": "It" if text else "SynchronizedBeforeSuite"}
        for text, state in specs
    ]
    return suite.result([{"SpecReports": reports}], suite.CONFORMANCE)


SOUND = [("", "passed"), ("a [Conformance]", "passed"), ("b", "skipped"), (f"{suite.ALPINE} [Conformance]", "skipped")]


def test_only_conformance_tests_count_and_one_may_be_skipped():
    assert result(*SOUND).counts() == {"passed": 1, "failed": 0, "skipped": 1}
    assert result(*SOUND).is_good(whole=True)


@pytest.mark.parametrize("spec", [("c [Conformance]", "failed"), ("c [Conformance]", "timedout"), ("", "panicked")])
def test_any_other_end_is_a_failure(spec):
    assert result(*SOUND, spec).counts()["failed"] == 1 and not result(*SOUND, spec).is_good(whole=False)


def test_another_test_may_be_skipped_only_in_a_part_and_a_part_needs_a_test():
    found = result(*SOUND, ("c [Conformance]", "skipped"))
    assert found.is_good(whole=False) and not found.is_good(whole=True)
    assert not result(("c [Conformance]", "skipped")).is_good(whole=False)
