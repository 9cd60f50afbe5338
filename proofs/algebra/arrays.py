"""Terms and polynomials of a few small variables, worked out for all their values at once."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from kernspec.proofs.algebra.polynomials import ATOMS, Atom, Polynomial
from kernspec.spec.terms import Term
from kernspec.spec.terms.nodes import All, Choice, Clamp, Node, Not, Opaque

LARGEST = 1 << 62


class Arrays:
    """Raises `OverflowError` rather than give a wrong value."""

    def __init__(self, given: Mapping[Any, Any]) -> None:
        """For variables, or for atoms."""
        self.known = dict(given)

    def of(self, node: Node | int) -> Any:
        if isinstance(node, int):
            return node
        if node not in self.known:
            if isinstance(node, Term) and max(node.high, -node.low) > LARGEST:
                raise OverflowError
            self.known[node] = self.computed(node, list(map(self.of, node.operands())))
        return self.known[node]

    def computed(self, node: Node, operands: list[Any]) -> Any:
        match node:
            case Choice():
                return np.where(*operands)
            case Clamp():
                return np.clip(operands[0], node.low, node.high)
            case All():
                return reduce(np.logical_and, operands)
            case Not():
                return np.logical_not(operands[0])
            case Opaque():
                return np.frompyfunc(node.function, len(operands), 1)(*operands).astype(np.int64)
        return node.compute(*operands)

    def of_atom(self, atom: Atom) -> Any:
        return self.known[atom] if atom in self.known else self.of(atom.term)

    def of_polynomial(self, polynomial: Polynomial) -> Any:
        total = 0
        for monomial, scale in polynomial.terms.items():
            if abs(scale) > LARGEST >> 30:
                raise OverflowError
            total = total + reduce(lambda a, r: a * self.of_atom(ATOMS[r]), monomial, scale)
        return total
