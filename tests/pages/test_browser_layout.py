"""Long names and many classes at phone and desktop widths, in Chromium."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.pages.browser_helpers import (
    get_main_area,
    open_expander,
    open_growth_lesson,
    resize_window,
    switch_page,
    upload_frame,
)

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

COLUMNS = [
    "household_income_reported_before_tax_in_the_previous_year",
    "household_income_reported_after_tax_in_the_previous_year",
    "MAXIMUM_MONTHLY_WITHDRAWAL_FROM_MAIN_SAVINGS_ACCOUNT",
    "過去十二か月間における世帯全体の税引前の年間収入の合計金額（万円単位で四捨五入した値）",
    "How the applicant first heard about the savings programme",
]
CATEGORIES = [
    f"Through a friend who {verb} a customer of the same branch" for verb in ("is", "was")
]
CLASS_TEMPLATES = (
    "Membrane protein with {} cleaved signals at the N terminal",
    "MEMBRANE_PROTEIN_WITH_{}_UNCLEAVED_SIGNALS_AT_THE_TERMINAL",
    "細胞膜に存在するタンパク質のうち信号配列を{}個だけ持つことが実験で確認されているもの",
)
# Lists text that overflows the window or a clipping box, numbers that wrap, and ticks that overlap.
FIND_CLIPPED_TEXT = """main => {
  const faults = [], range = document.createRange();
  const texts = document.createTreeWalker(main, NodeFilter.SHOW_TEXT);
  for (let text; (text = texts.nextNode()); ) {
    const parent = text.parentElement;
    if (!parent.closest('.stHtml, .js-plotly-plot') || !parent.checkVisibility()) continue;
    let left = 0, right = innerWidth;
    for (let box = parent; box !== main; box = box.parentElement) {
      if (box.matches('.sl-scroll, .sl-drawing, .sl-matrix > *, .js-plotly-plot')) {
        left = Math.max(left, box.getBoundingClientRect().left);
        right = Math.min(right, box.getBoundingClientRect().right);
      }
    }
    range.selectNodeContents(text);
    const lines = [...range.getClientRects()];
    if (lines.some(line => line.left < left - 2 || line.right > right + 2)) faults.push(text.data);
    for (const number of text.data.matchAll(/(?<=^| )\\d[\\d.,]*\\d/g)) {
      range.setStart(text, number.index);
      range.setEnd(text, number.index + number[0].length);
      const tops = new Set([...range.getClientRects()].map(line => Math.round(line.top)));
      if (tops.size > 1) faults.push(number[0]);
    }
  }
  const ticks = [...main.querySelectorAll('.xtick text')].filter(tick => !/rotate/.test(
    tick.getAttribute('transform'))).map(tick => [tick.textContent, tick.getBoundingClientRect()]);
  ticks.slice(1).forEach(([label, box], index) => {
    const previous = ticks[index][1];
    const isSameAxis = Math.abs(box.top - previous.top) < 2 && box.left > previous.left;
    if (isSameAxis && box.left < previous.right) faults.push(label);
  });
  return faults;
}"""
READ_LEGEND = """legend => Object.fromEntries([...legend.children].map(item => [
  (item.querySelector('summary') || item).textContent.replace(/ \\([\\d,]+\\)$/, ''),
  item.querySelector('i').style.background
]))"""


def make_long_name_frame(n_classes=19, row_count=600):
    """Generate a frame with long column, category and class names, and an identifier."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.integers(20_000, 90_000, row_count) for name in COLUMNS[:4]})
    frame[COLUMNS[4]] = rng.choice([*CATEGORIES, "other"], row_count)
    latent = frame[COLUMNS[:4]] @ [3, 1, 1, 1] + 40_000 * (frame[COLUMNS[4]] == CATEGORIES[0])
    latent += rng.normal(scale=15_000, size=row_count)
    edges = np.quantile(latent, (np.arange(1, n_classes) / n_classes) ** 0.8)
    classes = np.array([CLASS_TEMPLATES[index % 3].format(index) for index in range(n_classes)])
    frame[COLUMNS[0]] = frame[COLUMNS[0]].mask(rng.random(row_count) < 0.1)
    outcome = classes[np.searchsorted(edges, latent)]
    return frame.assign(reference_id=range(row_count), outcome=outcome)


def assert_legible(dashboard, names):
    """Check at both widths that no text is clipped, and that all `names` appear in full."""
    main_area = get_main_area(dashboard)
    dashboard.wait_until_idle()
    for width in (390, 1280):
        resize_window(dashboard, width)
        assert main_area.evaluate(FIND_CLIPPED_TEXT) == []
    text = main_area.text_content()
    assert [name for name in names if name not in text] == []
    assert not re.search(r"\w…|≠|true disagreement", text)


def get_legend_colors(dashboard):
    return get_main_area(dashboard).locator(".sl-legend").first.evaluate(READ_LEGEND)


def test_long_names_are_not_clipped_and_class_colors_are_consistent(open_page):
    dashboard, frame = open_page("/splits?table=cricket"), make_long_name_frame()
    page, main_area = dashboard.page, get_main_area(dashboard)
    class_sizes = frame["outcome"].value_counts()
    upload_frame(dashboard, frame, "long.csv")
    assert_legible(dashboard, COLUMNS)
    colors = get_legend_colors(dashboard)
    *colored_classes, other_label = colors
    assert other_label == "other (10 classes)" and len(set(colors.values())) == len(colors) == 10
    assert class_sizes[colored_classes].min() >= class_sizes.drop(colored_classes).max()
    points = page.locator(".subplot.xy .point")
    assert set(points.evaluate_all("points => points.map(point => point.style.fill)")) == {
        *colors.values()
    }

    expect(page.locator(".sl-sums").first).to_be_hidden()
    open_expander(dashboard, "The arithmetic of this split")
    formula = page.locator(".sl-sum").first
    assert formula.inner_text().count("²") < 19
    formula.locator("summary").click()
    counts = re.findall(r"\((\d+)/600\)²", formula.inner_text())
    assert sorted(map(int, counts)) == sorted(class_sizes)

    target = dashboard.get_select_box("Target")
    target.scroll_into_view_if_needed()
    # The scroll event arrives in the next frame, and would close an open list.
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    target.click()
    options = page.get_by_role("option").locator("div")
    expect(options).to_have_count(len(frame.columns))
    assert options.evaluate_all(
        "items => items.every(item => item.scrollWidth <= item.clientWidth)"
    )
    page.keyboard.press("Escape")

    switch_page(dashboard, "Trees")
    expect(main_area).to_contain_text("Hatching marks")
    assert_legible(dashboard, COLUMNS)
    assert get_legend_colors(dashboard) == colors
    segments = page.locator(".sl-node .sl-bar").first.locator("i")
    offsets = segments.evaluate_all("items => items.map(item => item.getBoundingClientRect().x)")
    assert len(set(offsets)) == len(offsets) > len(colors)

    switch_page(dashboard, "Learn")
    open_growth_lesson(dashboard)
    expect(main_area.get_by_text("in the sidebar do not apply")).to_be_in_viewport()
    expect(main_area.get_by_text(re.compile("“reference_id”.*identifier"))).to_be_in_viewport()
    assert_legible(dashboard, COLUMNS)
    assert get_legend_colors(dashboard) == colors

    switch_page(dashboard, "Data")
    expect(main_area).to_contain_text("Rows in each class")
    assert_legible(dashboard, class_sizes.index)
    bar_colors = page.locator(".sl-row").evaluate_all(
        "rows => rows.map(row => "
        "[row.firstChild.textContent, row.querySelector('i').style.backgroundColor])"
    )
    expected = {name: colors.get(name, colors[other_label]) for name in class_sizes.index}
    assert dict(bar_colors) == expected

    switch_page(dashboard, "Imbalance")
    expect(main_area).to_contain_text("Precision-recall curve")
    assert_legible(dashboard, class_sizes.index)

    switch_page(dashboard, "Verdict")
    expect(page.locator(".sl-matrix")).to_have_count(2)
    assert_legible(dashboard, class_sizes.index)
