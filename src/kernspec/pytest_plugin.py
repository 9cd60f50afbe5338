"""Collects a `Suite` as one test for each rule, and one for a campaign. It imports nothing of
kernspec's until a test module has one."""

import os
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from kernspec.proofs.results import Check

SHARED_OPTIONS = ("ops", "architectures", "options", "where")


class Suite:
    """`target` lies beside the test module. `fuzz` has the options of `kernspec.fuzz`, and the
    others are those of `kernspec.check`."""

    def __init__(
        self,
        target: str | os.PathLike[str] | None = None,
        *,
        fuzz: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        self.target, self.fuzz, self.options = target, fuzz, options


class SuiteTests(pytest.Collector):
    def __init__(self, *, suite: Suite, **others: Any) -> None:
        super().__init__(**others)
        self.suite, self.options = suite, dict(suite.options)
        self.target = None if suite.target is None else self.path.parent / suite.target
        self.options["rule_files"] = [
            self.path.parent / f for f in suite.options.get("rule_files", ())
        ]

    def collect(self) -> Iterator[pytest.Item]:
        from kernspec import InputError, loading, targets
        from kernspec.settings import settings_for

        try:
            opened, named = targets.open_target(self.target), self.options.get("rules", ())
            opened.rules = (
                *opened.rules,
                *(r for f in self.options["rule_files"] for r in loading.rules_in(f)),
            )
            settings = settings_for(self.target, self.options.get("settings"))
            request = targets.request_for(
                opened, settings, self.options.get("ops", ()), named, (), None, ""
            )
        except InputError as error:
            raise self.CollectError(str(error)) from error
        for rule in request.rules:
            if any(map(rule.speaks_of, request.where)):
                yield Verdict.from_parent(self, name=rule.name, test=partial(self.holds, rule.name))
        if self.suite.fuzz is not None:
            yield Verdict.from_parent(self, name="fuzz", test=self.survives)

    @cached_property
    def check(self) -> "Check":
        import kernspec

        return kernspec.check(self.target, **self.options)

    def holds(self, rule: str) -> None:
        from attrs import evolve

        from kernspec.reports.text import as_text

        results = tuple(each for each in self.check.results if each.rule == rule)
        if failed := tuple(each for each in results if each.counts):
            pytest.fail(as_text(evolve(self.check, assumptions=(), results=failed)), pytrace=False)
        if results and all(each.verdict == "not-applicable" for each in results):
            pytest.skip("no input meets the rule's premise")

    def survives(self) -> None:
        import kernspec
        from kernspec.reports.campaigns import campaign_report

        shared = {name: self.options[name] for name in SHARED_OPTIONS if name in self.options}
        campaign = kernspec.fuzz(self.target, **{"seed": 0, **shared, **(self.suite.fuzz or {})})
        if campaign.status:
            pytest.fail(
                f"{campaign_report(campaign, 'text')}\n{campaign.error or ''}", pytrace=False
            )


class Verdict(pytest.Item):
    def __init__(self, *, test: Any, **others: Any) -> None:
        super().__init__(**others)
        self.test = test

    def runtest(self) -> None:
        self.test()

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: object) -> object:
    return SuiteTests.from_parent(collector, name=name, suite=obj) if type(obj) is Suite else None
