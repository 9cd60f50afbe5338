"""The C++ front end: LLVM IR in, traces out. It knows nothing of ggml."""
