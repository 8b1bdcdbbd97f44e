// Drop the second click of a double click on a button that requests a change: after the first
// click, another button often takes the same position.
window.splitlabListener ??= (event) => {
  if (event.detail > 1 && event.target.closest("[class*=st-key-action-]")) event.stopPropagation();
};
window.addEventListener("click", window.splitlabListener, true);

// A plain link would reload the page and lose the tab's results, so use the navigation's link.
window.splitlabLinkListener ??= (event) => {
  const screen = event.target.closest("a[data-screen]")?.dataset.screen;
  if (!screen || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const links = [...document.querySelectorAll(".st-key-screens a")];
  links.find((link) => link.textContent.trim() === screen).click();
};
window.addEventListener("click", window.splitlabLinkListener);

// Open a branch of a tree: Streamlit reruns the page with the new URL, as it does for Back.
window.splitlabViewListener ??= (event) => {
  const view = event.target.closest("[data-view]")?.dataset.view;
  if (view === undefined) return;
  const url = new URL(location);
  url.searchParams.set("view", view);
  history.pushState(null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
};
window.addEventListener("click", window.splitlabViewListener);

// Move the selected threshold's line. A new figure, and also Plotly.relayout, redraws every point.
window.splitlabMoveSplit = (x) => {
  const chart = document.querySelector(".st-key-splits .js-plotly-plot");
  const line = chart?.querySelector(".shapelayer path");
  if (!line) return;
  // For Plotly's next redraw, as after a resize.
  Object.assign(chart.layout.shapes[0], { x0: x, x1: x });
  const [low, high] = chart.layout.xaxis.range;
  const area = chart.querySelector(".nsewdrag").getBBox();
  const pixel = area.x + (area.width * (x - low)) / (high - low);
  line.setAttribute("d", line.getAttribute("d").replace(/(?<=[ML])[-\d.]+/g, pixel));
};
