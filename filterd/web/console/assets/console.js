// The console works without this, but for its chart and for ticking a whole page.

if (byId("traffic")) {
  const bars = JSON.parse(byId("traffic").dataset.bars);
  for (const bar of bars) bar.onPick = () => location.assign(bar.url);
  drawChart(byId("traffic"), "Messages over time", bars, ["good mail", "unscanned", "spam"]);
}

if (byId("page")) {
  const boxes = [...document.querySelectorAll("input[name=id]")];
  byId("page").parentElement.hidden = false;
  byId("page").addEventListener("change", ({ target }) => {
    for (const box of boxes) box.checked = target.checked;
  });
}
