"""Run each with `python -m benchmarks.NAME`. Figures are ratios within one run."""
