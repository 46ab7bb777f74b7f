"""Draws figures and writes pages and tables from finished results. Nothing here plays an episode."""
