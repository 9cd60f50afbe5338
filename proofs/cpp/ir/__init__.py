"""Reading and rewriting textual LLVM IR."""
