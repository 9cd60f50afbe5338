"""The ggml adapter: all that kernspec knows about ggml trees."""
