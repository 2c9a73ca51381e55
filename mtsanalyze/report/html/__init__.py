"""Self-contained pages. To add a section, put a template in `templates/sections` and name it in the page's list."""
