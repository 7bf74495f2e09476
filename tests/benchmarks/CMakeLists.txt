# Reporting needs neither a GPU nor PyTorch.
kittens_add_python_test(benchmarks.report benchmarks -m unittest -v test_report)
