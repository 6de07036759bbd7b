"""Runs the `restitch` commands and the scenarios that the README and the docs show."""

import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import PROGRAM, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page: Path, *languages: str) -> list[str]:
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [text for language, text in found if language in languages]


def links(page: Path) -> list[tuple[Path, str]]:
    """The file and the anchor, which may be empty, of each link within the repository."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


def anchors(page: Path) -> list[str]:
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def nccl_log(collective: str) -> str:
    """A made-up log of two GPUs: 20 us plus 200 GB/s."""
    lines = [f"# Collective test starting: {collective}_perf"]
    lines += [f"#  Rank {r} Group 0 Pid 1 on node device {r} [0x0] NVIDIA H100" for r in range(2)]
    lines += ["# size count type redop root time algbw busbw #wrong time algbw busbw #wrong"]
    for size in (2**power for power in range(20, 31, 2)):
        time = 20 + size / 200e3
        algbw = size / time / 1e3
        half = f"{time:.1f} {algbw:.2f} {algbw if collective == 'all_reduce' else algbw / 2:.2f} 0"
        lines.append(f"{size} {size // 4} float sum -1 {half} {half}")
    return "\n".join(lines) + "\n"


def shape_of(line: str) -> str:
    """Figures may move a little with the machine's floating point; the words may not."""
    return " ".join(re.sub(r"\d[\d.]*( [kMG]?B\b| [nmu]?s\b)?", "#", line).split())


class Docs(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "scenarios").symlink_to(ROOT / "scenarios")
        for name, example in [("job", "walkthrough"), ("sync", "models/llama-8b")]:
            shutil.copy(ROOT / f"scenarios/{example}.yaml", self.folder / f"{name}.yaml")
        for name, op in [("all_reduce",) * 2, ("alltoall",) * 2, ("old", "all_gather")]:
            (self.folder / f"{name}.log").write_text(nccl_log(op))

    def shell(self, command: str) -> str:
        script = f'restitch() {{ {shlex.quote(PROGRAM)} "$@"; }}\n{command}'
        done = subprocess.run(
            ["bash", "-c", script], cwd=self.folder, capture_output=True, text=True, check=False
        )
        self.assertEqual(done.returncode, 0, f"{command}\n{done.stderr}")
        return done.stdout

    def test_commands_succeed(self) -> None:
        lines = [line for p in PAGES for text in blocks(p, "sh") for line in text.splitlines()]
        commands = [line for line in lines if line.startswith("restitch ")]
        commands += re.findall(r"`(restitch \w+ models/[^`]*)`", PAGES[0].read_text())
        self.assertGreater(len(commands), 10)
        for command in commands:
            self.shell(command)

    def test_commands_print_what_is_shown(self) -> None:
        shown = [text for p in PAGES for text in blocks(p, "console", "text") if text[0] == "$"]
        self.assertGreater(len(shown), 3)
        for text in shown:
            command, *lines = text.replace("./dev run", "restitch compare models/llama-8b").split(
                "\n"
            )
            printed = [shape_of(line) for line in self.shell(command[2:]).splitlines()]
            for line in lines:
                if line.strip() not in ("", "..."):
                    self.assertIn(shape_of(line), printed, command)

    def test_scenarios_run(self) -> None:
        job = re.compile(r"^(redistribute|collective):|^weight_sync:\n  model: [\w.-]+\s", re.M)
        scenarios = [text for page in PAGES for text in blocks(page, "yaml") if job.search(text)]
        self.assertGreater(len(scenarios), 3)
        for text in scenarios:
            (self.folder / "shown.yaml").write_text(text)
            self.shell("restitch run shown.yaml")

    def test_links_lead_somewhere(self) -> None:
        for page in PAGES:
            for file, anchor in links(page):
                self.assertTrue(file.exists(), f"{page.name}: {file}")
                if anchor:
                    self.assertIn(anchor, anchors(file), f"{page.name}: {file.name}")

    def test_the_readme_leads_to_every_page(self) -> None:
        self.assertEqual(set(PAGES[1:]) - {file for file, _ in links(PAGES[0])}, set())


if __name__ == "__main__":
    unittest.main()
