"""What proves: the C++ front end, the solver, replay, and the ggml adapter."""
