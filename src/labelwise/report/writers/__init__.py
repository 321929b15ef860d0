"""Sections as files: Markdown, LaTeX, CSV and one HTML page. Each escapes text for its own format."""
