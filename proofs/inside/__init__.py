"""The kernel scope: proofs that join a kernel's facts to each launch, and a search of its runs."""
