from kernspec.declare import F32, dense, launcher, op, reads, size, updates, writes

norms = launcher(
    op("NORMS", rows=size(1, 2**16), columns=size(1, 2**20, ordinary=256)),
    "norms.cu",
    "norms(x, out, workspace, rows, columns)",
    arguments=lambda rows, columns: {"x": dense(F32, rows, columns)},
    output=lambda rows, columns: dense(F32, rows),
    scratch={"workspace": "norms_workspace(rows, columns)"},
    kernels={
        "add_squares": lambda at, x, partial, columns: [
            reads(x, at.grid[0] * columns),
            writes(partial, at.grid[0] * at.grid[1] * at.block[0]),
        ],
        "add_up": lambda at, partial, out, count: [
            reads(partial, at.grid[0] * count),
            updates(out, at.grid[0]),
        ],
    },
    reference=lambda x: (x**2).sum(axis=1),
)
