"""What the site has beyond the files in docs/: the README, the changelog, and the source files that pages link to.

The pages are written to be read in the repository. These MkDocs hooks make the same links work on the site.
"""

import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
TOP_PAGES = {"README.md": "index.md", "CHANGELOG.md": "CHANGELOG.md"}
LINK_OUT_OF_DOCS = re.compile(r"\]\(\.\./([^)#]+)")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name, page in TOP_PAGES.items():
        text = (ROOT / name).read_text(encoding="utf-8")
        text = text.replace("](docs/", "](").replace("](README.md", "](index.md")
        files.append(File.generated(config, page, content=text))
    files.append(File.generated(config, "images/icon.svg", abs_src_path=str(ROOT / "shapes_app/web/static/icon.svg")))
    linked = {name for page in files.documentation_pages() for name in LINK_OUT_OF_DOCS.findall(page.content_string)}
    for name in sorted(linked - set(TOP_PAGES)):
        if (ROOT / name).is_file():  # MkDocs reports the other links as broken
            files.append(File.generated(config, f"source/{name}.md", content=source_page(name)))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    for name, page in TOP_PAGES.items():
        markdown = markdown.replace(f"](../{name}", f"]({page}")
    return LINK_OUT_OF_DOCS.sub(r"](source/\1.md", markdown)


def source_page(name: str) -> str:
    path = ROOT / name
    code = path.read_text(encoding="utf-8")
    return f"---\nsearch: {{exclude: true}}\n---\n# {name}\n\n````{path.suffix.lstrip('.')}\n{code}````\n"
