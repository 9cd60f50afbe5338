project = html_title = "kernspec"
extensions = ["myst_parser", "kernspec.site.extension"]
html_theme = "furo"
html_show_copyright = False
exclude_patterns = ["examples"]
myst_heading_anchors = 3
kernspec = {"architectures": ["sm_90", "gfx1151"]}
