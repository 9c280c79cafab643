"""Writing a page, with its tables and figures, as files."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

lazy import jinja2

from covsim.report import downloads, formats
from covsim.report.blocks import Block, Bullets, Code, Page, Paragraph, Passage, Picture, Table
from covsim.report.rendering import image_files
from covsim.results.disk import write_atomically

HTML_ROWS = 5000
ALL_HTML_ROWS = 7000  # once the tables of a page have had so many, each further one has the least
LEAST_HTML_ROWS = 500
MARKDOWN_ROWS = 150


def write(path: Path, content: str | bytes) -> None:
    """All of this can be made again from the stored experiments, so it need not wait for the disk."""
    write_atomically(path, content, durable=False)


@cache
def _template(name: str) -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True).get_template(name)


class _Shown(NamedTuple):
    """A block as the templates take it."""

    kind: str
    block: Block
    title: str  # as in "Table 2"; empty if it has no number
    links: list[downloads.Link]
    image: str


def _titles(page: Page) -> dict[int, str]:
    """By the blocks' ids."""
    return {
        id(block): f"{word} {count}"
        for kind, word in ((Picture, "Figure"), (Table, "Table"))
        for count, block in enumerate(page.every(kind), 1)
    }


def as_html(page: Page, files: Mapping[str, Mapping[str, bytes]], template: str = "page.html") -> str:
    """One file. The `files` of its blocks, by folder and name, are inside it; a block without any has no number."""
    titles = _titles(page)
    room, most_rows = ALL_HTML_ROWS, {}
    for table in page.every(Table):
        most_rows[id(table)] = min(HTML_ROWS, max(room, LEAST_HTML_ROWS))
        room -= min(table.length, most_rows[id(table)])

    def shown(block: Block) -> _Shown:
        folder = files.get("figures" if isinstance(block, Picture) else "tables", {})
        name = getattr(block, "name", None)
        own = {file: content for file, content in folder.items() if file.rpartition(".")[0] == name}
        image = downloads.address_of(own[f"{name}.png"], "image/png") if isinstance(block, Picture) else ""
        title = titles.get(id(block), "") if own else ""
        if isinstance(block, Table):
            block = block.head(most_rows[id(block)], "its CSV file")
        return _Shown(type(block).__name__, block, title, downloads.links_to(own), image)

    sections = {name: [shown(block) for block in blocks] for name, blocks in page.sections.items()}
    return _template(template).render(page=page, sections=sections)


def _markdown_block(block: Block, title: str) -> str:
    if isinstance(block, Paragraph) and block.warning:
        return f"**{formats.markdown_text(block.text)}**"
    if isinstance(block, Paragraph | Passage):
        return formats.markdown_text(block.text)
    if isinstance(block, Bullets):
        return "\n".join(f"- {formats.markdown_text(item)}" for item in block.items)
    if isinstance(block, Code):
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
        return f"{fence}\n{block.text.rstrip()}\n{fence}"
    if isinstance(block, Table):
        return f"{title}. {formats.as_markdown(block.head(MARKDOWN_ROWS, 'the CSV file')).rstrip()}"
    return f"![{block.name}](figures/{block.name}.png)\n\n{title}. {formats.markdown_text(block.caption)}"


def as_markdown(page: Page, preface: str = "") -> str:
    """The `preface` is Markdown already, and goes under the title."""
    parts, titles = [f"# {formats.markdown_text(page.title)}"], _titles(page)
    if preface:
        parts.append(preface.strip())
    for name, blocks in page.sections.items():
        parts.append(f"## {formats.markdown_text(name)}")
        parts += [_markdown_block(block, titles.get(id(block), "")) for block in blocks]
    return "\n\n".join(parts) + "\n"


def replace_all(folder: Path, files: Mapping[str, str | bytes]) -> None:
    """Write the files, and remove those that we wrote last time and that no longer apply."""
    record = folder / ".written"
    for name in set(record.read_text().split() if record.exists() else []) - files.keys():
        (folder / Path(name).name).unlink(missing_ok=True)
    for name, content in {**files, ".written": "\n".join(files) + "\n"}.items():
        write(folder / name, content)


def write_page(page: Page, out: Path, workers: int | None = None) -> None:
    """`report.html`, which stands alone, and its tables and figures in the formats that a paper needs."""
    texts = [*map(downloads.files_of, page.every(Table)), *map(downloads.files_of, page.every(Passage))]
    files = {
        "figures": image_files(page.every(Picture), ["pdf", "png"], workers),
        "tables": {name: content for some in texts for name, content in some.items()},
    }
    for folder, own in files.items():
        replace_all(out / folder, own)
    write(out / "report.html", as_html(page, files))


def write_markdown(page: Page, out: Path, workers: int | None = None) -> None:
    """`README.md` and its figures, for a repository. The folder's own `notes.md` goes at the top."""
    replace_all(out / "figures", image_files(page.every(Picture), ["png"], workers))
    notes = out / "notes.md"
    write(out / "README.md", as_markdown(page, notes.read_text(encoding="utf-8") if notes.exists() else ""))
