"""Writing a page, with its tables and figures, as files."""

import base64
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import pandas as pd
lazy import jinja2

from covsim.report import formats
from covsim.report.blocks import Block, Bullets, Code, Page, Paragraph, Picture, Table
from covsim.report.rendering import image_files
from covsim.results.disk import write_atomically

HTML_ROWS = 5000
MARKDOWN_ROWS = 150


def write(path: Path, content: str | bytes) -> None:
    """All of this can be made again from the stored experiments, so it need not wait for the disk."""
    write_atomically(path, content, durable=False)


@cache
def _template(name: str) -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True).get_template(name)


def as_html(page: Page, images: Mapping[str, bytes], template: str = "page.html") -> str:
    """One file, with the `images` inside it."""

    def prepared(block: Block) -> tuple[str, Block]:
        return type(block).__name__, block.head(HTML_ROWS, "its CSV file") if isinstance(block, Table) else block

    sections = {name: [prepared(block) for block in blocks] for name, blocks in page.sections.items()}
    encoded = {p.name: base64.b64encode(images[f"{p.name}.png"]).decode() for p in page.every(Picture)}
    return _template(template).render(title=page.title, sections=sections, images=encoded)


def _markdown_block(block: Block) -> str:
    if isinstance(block, Paragraph):
        return f"**{formats.markdown_text(block.text)}**" if block.warning else formats.markdown_text(block.text)
    if isinstance(block, Bullets):
        return "\n".join(f"- {formats.markdown_text(item)}" for item in block.items)
    if isinstance(block, Code):
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
        return f"{fence}\n{block.text.rstrip()}\n{fence}"
    if isinstance(block, Table):
        return formats.as_markdown(block.head(MARKDOWN_ROWS, "the CSV file")).rstrip()
    return f"![{block.name}](figures/{block.name}.png)\n\n{formats.markdown_text(block.caption)}"


def as_markdown(page: Page, preface: str = "") -> str:
    """The `preface` is Markdown already, and goes under the title."""
    parts = [f"# {formats.markdown_text(page.title)}"]
    if preface:
        parts.append(preface.strip())
    for name, blocks in page.sections.items():
        parts += [f"## {formats.markdown_text(name)}", *map(_markdown_block, blocks)]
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
    images = image_files(page.every(Picture), ["png", "pdf"], workers)
    replace_all(out / "figures", images)
    texts = {}
    for table in page.every(Table):
        texts[f"{table.name}.csv"] = formats.as_csv(pd.DataFrame(table.columns))
        texts[f"{table.name}.md"] = formats.as_markdown(table)
        texts[f"{table.name}.tex"] = formats.as_latex(table)
    replace_all(out / "tables", texts)
    write(out / "report.html", as_html(page, images))


def write_markdown(page: Page, out: Path, workers: int | None = None) -> None:
    """`README.md` and its figures, for a repository. The folder's own `notes.md` goes at the top."""
    replace_all(out / "figures", image_files(page.every(Picture), ["png"], workers))
    notes = out / "notes.md"
    write(out / "README.md", as_markdown(page, notes.read_text(encoding="utf-8") if notes.exists() else ""))
