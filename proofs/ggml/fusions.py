"""The forms of an op in which other nodes follow it."""

import re

from attrs import evolve

from kernspec.proofs.ggml.constructors import Constructors, Function
from kernspec.proofs.ggml.forms import Form, form_of
from kernspec.spec.ops.fusions import FUSIONS
from kernspec.spec.ops.vocabulary import Parameter

THEN = "then"  # the field of a case that names the nodes that follow
IN_THE_GRAPH = re.compile(r"(node|src)\d")


def fused_forms(constructors: Constructors, alone: Form) -> list[Form]:
    """Without the chains that the tree has no constructors for."""
    chains = FUSIONS.get(alone.op.name, {})
    numbers = {name: number for number, name in enumerate(chains)}
    forms = []
    for name, texts in chains.items():
        calls = tuple(call for text in texts if (call := call_of(constructors, text)))
        if len(calls) < len(texts):
            continue
        own = (a for each in calls for a in each.arguments if not IN_THE_GRAPH.fullmatch(a.name))
        form = form_of(alone.op.name, alone.constructors, alone.setters, list(dict.fromkeys(own)))
        then = Parameter(THEN, "fusion", "the nodes that follow it", name)
        enumerations = {**form.op.enumerations, "fusion": numbers}
        op = evolve(form.op, parameters=(then, *form.op.parameters), enumerations=enumerations)
        forms.append(evolve(form, op=op, followers=calls, fusion=name))
    return forms


def call_of(constructors: Constructors, text: str) -> Function | None:
    name, *given = re.findall(r"\w+", text)
    maker = constructors.makers.get(f"ggml_{name}")
    if maker is None or len(maker.arguments) != len(given):
        return None
    pairs = zip(maker.arguments, given, strict=True)
    arguments = tuple(argument._replace(name=ours) for argument, ours in pairs)
    return maker._replace(arguments=arguments) if all(each.type for each in arguments) else None
