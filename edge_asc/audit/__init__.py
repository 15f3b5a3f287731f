"""Is a model within the DCASE low-complexity rules? Counted from the file, which is never run."""

from edge_asc.audit.verdict import Audit, audit, failures

__all__ = ["Audit", "audit", "failures"]
