"""Writes the C++ that calls a tree's constructors with a form's parameters."""

from collections.abc import Iterator, Sequence

from kernspec.proofs.ggml.constructors import LISTED, Argument, Function
from kernspec.proofs.ggml.forms import Form, flag_of

CONTEXT = "new_context(MOST_TENSORS)"


def builders(forms: Sequence[Form]) -> str:
    """A unit whose `kernspec_build_form` builds the form at the position that it is given."""
    lines = ['#include "forms.h"', "using namespace kernspec;"]
    cases = []
    for position, form in enumerate(forms):
        if form.constructors and form.is_built:
            lines += builder(form)
            cases.append(f"case {position}: return {form.symbol}();")
    lines += ('extern "C" ggml_tensor *kernspec_build_form(int form) {', "switch (form) {", *cases)
    return "\n".join([*lines, "}", "kernspec_abort();", "}", ""])


def builder(form: Form) -> Iterator[str]:
    yield f"static ggml_tensor *{form.symbol}() {{"
    for name in dict.fromkeys(a.name for each in form.constructors for a in each.arguments):
        if name in form.operands:
            absent = f'!kernspec_input("has_{name}") ? nullptr : ' if form.is_optional(name) else ""
            yield f"ggml_tensor *the_{name} = {absent}{operand(name)};"
    yield "static ggml_tensor node;"
    yield 'switch (kernspec_input("via")) {'
    for number, constructor in enumerate(form.constructors):
        made = call(constructor, CONTEXT)
        yield f"case {number}: copy_node({made}, node); break;"
    yield "}"
    for setter in form.setters:
        own = (each.name for each in setter.arguments if each.type == "ggml_tensor")
        tensors = "".join(f"ggml_tensor *the_{name} = {operand(name)}; " for name in own)
        yield f'if (kernspec_input("{flag_of(setter)}")) {{ {tensors}{call(setter, "&node")}; }}'
    yield f"ggml_tensor *the_node0 = finished(&node, GGML_OP_{form.op.name});"
    yield from followers(form)
    yield "return the_node0;"
    yield "}"


def followers(form: Form) -> Iterator[str]:
    arguments = (each for call in form.followers for each in call.arguments)
    for name in dict.fromkeys(each.name for each in arguments if each.type == "ggml_tensor"):
        if name in form.operands:
            yield f"ggml_tensor *the_{name} = {operand(name)};"
        elif name.startswith("src"):
            yield f"ggml_tensor *the_{name} = node.src[{name.removeprefix('src')}];"
    for number, each in enumerate(form.followers, 1):
        yield f"ggml_tensor *the_node{number} = following({call(each, CONTEXT)});"


def operand(name: str) -> str:
    return f'any_operand(KERNSPEC_OPERAND("{name}"))'


def call(function: Function, first: str) -> str:
    return f"{function.name}({', '.join([first, *map(value, function.arguments)])})"


def value(argument: Argument) -> str:
    name, kind = argument.name, argument.type
    if kind == "ggml_tensor":
        return f"the_{name}"
    if argument.listed:
        items = (f'({kind}) kernspec_input("{name}[{at}]")' for at in range(LISTED))
        return f"Four<{kind}>{{{{{', '.join(items)}}}}}.items"
    return f'real_input("{name}")' if kind == "float" else f'({kind}) kernspec_input("{name}")'
