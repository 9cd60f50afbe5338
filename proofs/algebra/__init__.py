"""Proves inequalities between polynomials, which is what most claims about addresses come to.

Z3 takes seconds over one product of sizes, and a kernel has dozens. Here a variable is replaced
by its bounds, the innermost first, until only true facts about sizes are left. That can prove a
claim, and never refute one.
"""
