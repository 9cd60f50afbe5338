"""The symbolic side of runtime/kernspec.h."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from kernspec.proofs.cpp.ir.module import Module
from kernspec.proofs.cpp.ir.syntax import NotUnderstood
from kernspec.proofs.cpp.recorder import FIRST_REGION, REGION_SIZE, Recorder
from kernspec.proofs.cpp.symbolic.activation import Activation
from kernspec.proofs.cpp.symbolic.executor import Executor
from kernspec.proofs.cpp.symbolic.memory import OFFSET_BITS, Contents
from kernspec.proofs.cpp.symbolic.paths import PathEnds, join
from kernspec.proofs.cpp.symbolic.program import Program
from kernspec.spec.ops.vocabulary import LONGEST_VARIABLE
from kernspec.spec.terms import Bool, Int, choose, shared_variable
from kernspec.spec.trace import Location, Step

MOST_REGIONS = 1024  # keeps their addresses below 2^63


class Harness:
    def __init__(
        self,
        modules: Sequence[Module],
        recorder: Recorder,
        is_hidden: Callable[[Location | None], bool],
        modules_for: Callable[[str], Sequence[Module]] = lambda _: (),
    ) -> None:
        self.recorder = recorder
        self.regions: dict[int, int] = {}
        self.environment: dict[str, Int] = {}
        hooks = {
            "kernspec_input": lambda call, name: call.recall(call.text(name)),
            "kernspec_environment": self.read_environment,
            "kernspec_region": self.region,
            "kernspec_count": self.count,
            "kernspec_report": self.report,
            "kernspec_stop": self.stop,
        }
        self.executor = Executor(Program(modules), hooks, is_hidden, modules_for)  # type: ignore[arg-type]
        self.top = self.executor.top
        self.give({"symbolic": 1})

    def give(self, inputs: Mapping[str, Int]) -> None:
        for name, value in inputs.items():
            self.top.remember(name, value)

    def run(self, symbol: str) -> tuple[Step, ...]:
        """Calls a function, and returns the steps since the last such call."""
        self.executor.run(symbol)
        steps, self.top.steps = tuple(self.top.steps), []
        return steps

    def run_for_each(self, symbol: str, options: Sequence[tuple[Bool, Mapping[str, Int]]]) -> None:
        """Calls a function once for each of some exclusive sets of inputs, and joins the ends."""

        def option(inputs: Mapping[str, Int]) -> None:
            self.give(inputs)
            self.executor.run(symbol)

        self.executor.each_of(self.top, [(when, partial(option, each)) for when, each in options])
        self.top.path, self.top.returned = join(self.top.returned, self.top.inherited), []

    def read_environment(self, call: Activation, name_address: Int) -> Int:
        name = call.text(name_address)
        if name not in self.environment:
            letters = (
                shared_variable(f"${name}[{at}]", range(128)) for at in range(LONGEST_VARIABLE)
            )
            text = Contents(LONGEST_VARIABLE + 1, dict(enumerate((1, x) for x in letters)), None)
            address = self.executor.program.new_object(text) << OFFSET_BITS
            self.environment[name] = choose(shared_variable(f"${name}", (0, 1)) == 1, address, 0)
        return self.environment[name]

    def region(self, call: Activation, key: Int) -> Int:
        if not isinstance(key, int) or len(self.regions) >= MOST_REGIONS:
            raise NotUnderstood("a device allocation into a variable that cannot be told")
        return self.regions.setdefault(key, FIRST_REGION + len(self.regions) * REGION_SIZE)

    def count(self, call: Activation, key: Int) -> Int:
        earlier = call.recall(("count", key))
        call.remember(("count", key), earlier + 1)
        return earlier

    def report(self, call: Activation, what: Int, text: Int, count: Int, *numbers: Int) -> None:
        spelt = "" if isinstance(text, int) and text == 0 else call.text(text)
        self.recorder.report(call, call.text(what), spelt, numbers)

    def stop(self, call: Activation) -> None:
        raise PathEnds
