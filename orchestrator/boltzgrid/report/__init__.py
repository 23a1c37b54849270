"""Runs as one HTML file that works offline. docs/report.md describes the page and its parts."""
