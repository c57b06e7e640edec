import html
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

import bapl
from bapl.batch import Source, score_batch
from bapl.batch.gallery import SCANS_PER_PAGE, write_gallery

AWKWARD_NAME = '</h2><script>document.title = "ran"</script> 환자'

# Uses the controls as a reader would, and leaves what it saw in the page.
VISIT = """<script>addEventListener("load", async () => {
  const seen = [], byId = id => document.getElementById(id);
  const look = () => seen.push(byId("shown").value + " / " + document.querySelectorAll("article:not([hidden])").length);
  const enter = (id, value) => { byId(id).value = value; byId(id).dispatchEvent(new Event("input")); look(); };
  const picture = document.querySelector("img");
  picture.loading = "eager";
  await new Promise(loaded => picture.naturalWidth ? loaded() : picture.onload = loaded);
  look(); byId("next").click(); look(); enter("status", "review"); enter("search", "환자");
  document.title = [document.title, picture.naturalWidth > 500, ...seen].join("|");
});</script>"""


@pytest.fixture
def gallery(tmp_path, scored_here):
    """Many sound scans, then one not reached, one refused, and two in growing doubt."""
    batch = score_batch(bapl.SAMPLE_SCAN, tmp_path)
    [record] = batch.records()
    kinds = {f"sound {number}": ("ok", ()) for number in range(SCANS_PER_PAGE)}
    kinds |= {"refused": ("refused", ("<i>CT",)), "one doubt": ("review", ("a",)), AWKWARD_NAME: ("review", ("a", "b"))}
    sources = [Source(tmp_path / str(number), name=name) for number, name in enumerate([*kinds, "pending"])]
    for source, (status, reasons) in zip(sources, kinds.values(), strict=False):
        batch.store.keep(source, replace(record, result=replace(record.result, status=status, reasons=reasons)))
    write_gallery(batch.store, sources)
    return batch.gallery


def test_the_doubtful_come_first_and_text_stays_text(gallery):
    page = gallery.read_text(encoding="utf-8")
    names = [html.unescape(name) for name in re.findall(r"</mark> ([^<]*)</h2>", page)]
    assert names[:5] == [AWKWARD_NAME, "one doubt", "refused", "pending", "sound 0"]
    assert "<i>CT" not in page
    assert set(re.findall(r'(?:src|href)="(\w*)', page)) == {"data"}


def test_a_browser_shows_pages_and_filters(gallery, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with gallery.open("a", encoding="utf-8") as page:
        page.write(VISIT)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    flags += [f"--user-data-dir={tmp_path / 'profile'}", "--virtual-time-budget=5000", "--dump-dom"]
    shown = subprocess.run([chromium, *flags, gallery.as_uri()], capture_output=True, encoding="utf-8", timeout=120)
    assert re.search("<title>(.*)</title>", shown.stdout)[1].split("|") == [
        *("BAPL batch", "true"),
        *("1 to 50 of 54 / 50", "51 to 54 of 54 / 4", "1 to 2 of 2 / 2", "1 to 1 of 1 / 1"),
    ]
