"""Rewrite the tables of config.md from the code: python docs/config_page.py"""

import json
from collections.abc import Iterator
from pathlib import Path

from sidetrip.config.registry import Config
from sidetrip.config.settings import Settings
from sidetrip.config.shelves import Shelf
from sidetrip.config.variants import Variant

PAGE = Path(__file__).with_name("config.md")
START = "## Settings\n"


def _rows(settings: Settings) -> Iterator[str]:
    for name, value in settings.model_dump(mode="json").items():
        if not isinstance(getattr(settings, name), Settings):
            default = "" if value in (None, {}, []) else f"`{json.dumps(value)}`"
            meaning = " ".join((type(settings).model_fields[name].description or "").split())
            yield f"| `{name}` | {default} | {meaning} |"


def rewritten(page: str) -> str:
    groups = {"Top level": Config()} | {f"`[{name}]`": part for name, part in Config() if isinstance(part, Settings)}
    groups["`[shelves.NAME]`"] = Shelf()
    groups["`[variants.NAME]`"] = Variant.model_construct(share=None)
    tables = (
        f"\n### {title}\n\n| Key | Default | Meaning |\n|---|---|---|\n{rows}\n"
        for title, settings in groups.items()
        if (rows := "\n".join(_rows(settings)))
    )
    return page.partition(START)[0] + START + "".join(tables)


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text()))
