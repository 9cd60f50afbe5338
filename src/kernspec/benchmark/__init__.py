"""`bench`: our kernels beside ggml's and PyTorch's, and the time that reading alone takes."""
