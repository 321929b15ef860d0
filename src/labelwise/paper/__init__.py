"""The paper's tables, figures and claims, the studies that test it, and the report that sets them out."""
