"""Opens report.html in Chromium, works its controls, and reads back what the page then shows."""

import html
import json
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from support import SKIPPED, Json, restitch

BROWSER = shutil.which("chromium") or shutil.which("google-chrome") or ""
OFFLINE = (
    "--headless --no-sandbox --disable-gpu --disable-quic --no-first-run "
    "--disable-background-networking --disable-component-update --disable-sync"
)
NAME = "</td></script><img src=x onerror=\"document.title='run'\"> &amp; \u00e9"
SCENARIO = {
    "name": NAME,
    "cluster": {"preset": "ideal"},
    "collective": {"op": "all_gather", "ranks": "0-3", "size": 16},
    "sweep": {
        "collective.size": ["2 MiB", "1 GiB", "64 KiB"],
        "options.strategy": ["ring", "direct", "<b>none</b>"],
    },
}
PROBE = """<script>
const all = selector => [...document.querySelectorAll(selector)];
const sizes = () => all("tbody tr").map(row => row.cells[1].textContent);
const seen = {title: document.title, markup: all("img, b").length,
              name: all("tbody td")[0].textContent, caption: all("figcaption")[0].textContent,
              summary: all("#summary")[0].textContent, floors: all("polyline.floor").length,
              dots: all("circle").map(dot => [dot.cx.baseVal.value, dot.cy.baseVal.value])};
all("th button")[1].click();
seen.ascending = sizes();
all("th button")[1].click();
seen.descending = sizes();
all("select")[0].selectedIndex = 1;
all("select")[0].dispatchEvent(new Event("change"));
seen.swapped = all("polyline.floor").length;
all("input")[0].value = "1 gib";
all("input")[0].dispatchEvent(new Event("input"));
seen.filtered = all("tbody tr:not([hidden])").length;
document.body.textContent = "seen " + JSON.stringify(seen);
</script>"""


class ReportTest(unittest.TestCase):
    page: str
    seen: Json

    @classmethod
    def setUpClass(cls) -> None:
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        (folder / "s.json").write_text(json.dumps(SCENARIO))
        restitch("batch", folder / "s.json", "-o", folder, check=False)
        cls.page = (folder / "report.html").read_text()
        (folder / "probed.html").write_text(cls.page.replace("</body>", PROBE + "</body>"))
        words = [BROWSER, *OFFLINE.split(), f"--user-data-dir={folder / 'profile'}", "--dump-dom"]
        page = (folder / "probed.html").as_uri()
        shown = subprocess.run([*words, page], capture_output=True, text=True, check=True).stdout
        found = re.search(r"<body>seen (\{.*\})", shown)
        assert found, shown
        cls.seen = json.loads(html.unescape(found[1]))

    def test_it_needs_no_other_file(self) -> None:
        self.assertNotRegex(self.page, r'https?:|<link|@import|(src|href)="')

    def test_names_stay_text(self) -> None:
        self.assertEqual((self.seen["title"], self.seen["markup"]), ("Restitch batch report", 0))
        self.assertEqual(self.seen["name"], NAME)
        self.assertIn(NAME, self.seen["caption"])

    def test_the_summary_counts(self) -> None:
        self.assertIn("6 ok, 3 in error", self.seen["summary"])

    def test_sizes_sort_by_magnitude(self) -> None:
        ascending = 3 * ["64 KiB"] + 3 * ["2 MiB"] + 3 * ["1 GiB"]
        self.assertEqual(self.seen["ascending"], ascending)
        self.assertEqual(self.seen["descending"], ascending[::-1])

    def test_the_filter_hides_rows(self) -> None:
        self.assertEqual(self.seen["filtered"], 3)

    def test_each_line_has_its_floor(self) -> None:
        self.assertEqual((len(self.seen["dots"]), self.seen["floors"]), (6, 2))
        self.assertEqual(self.seen["swapped"], 6)  # strategies are not joined by lines

    def test_both_axes_are_logarithmic(self) -> None:
        # Time is proportional to size, and 2 MiB is 5 of the 14 doublings from 64 KiB to 1 GiB.
        for low, middle, high in zip(*self.seen["dots"][:3], strict=True):
            self.assertAlmostEqual((middle - low) / (high - low), 5 / 14, places=3)


if __name__ == "__main__":
    if not BROWSER:
        print("Skipped: Chromium is not installed")
        sys.exit(SKIPPED)
    unittest.main()
