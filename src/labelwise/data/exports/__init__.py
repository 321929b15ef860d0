"""The exports of annotation tools. Each is known by its own marks, and has one reader."""
