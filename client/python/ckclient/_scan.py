"""Reductions, scans, selection and histograms."""

from ._ops import Ops


class ScanOps(Ops):
    pass
