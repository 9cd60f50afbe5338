from kernspec.pytest_plugin import Suite

test_row_sums = Suite("row_sums.py", architectures=["sm_90"], fuzz={"cases": 50, "workers": 1})
test_norms = Suite("norms.py", architectures=["sm_90"])
