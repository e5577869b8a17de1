// Stacked bars made of plain elements, so that they fit any width and their labels stay sharp.

function gridStep(tallest) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(tallest / 4, 1)));
  return [1, 2, 5, 10].map((factor) => factor * magnitude).find((step) => 4 * step >= tallest);
}

function gridLine(value, top) {
  const line = element("div", "gridline", element("span", "", count(value)));
  line.style.bottom = `${(100 * value) / top}%`;
  return line;
}

function column(bar, top) {
  const made = element("div", "column");
  bar.counts.forEach((number, band) => {
    if (!number) return;
    const piece = element("div", `piece ${BANDS[band]}`);
    piece.style.height = `${(100 * number) / top}%`;
    made.append(piece);
  });
  if (bar.tick) made.append(element("span", "tick", bar.tick));
  if (bar.marker) made.append(element("span", "marker", element("span", "", bar.marker)));
  return made;
}

// A bar is {counts, tick, marker, description, onPick}. The pointer or the arrow keys choose one to
// read. A click or Enter calls its onPick, if it has one.
function drawChart(place, title, bars, names = BANDS) {
  const tallest = Math.max(1, ...bars.map((bar) => sum(bar.counts)));
  const step = gridStep(tallest);
  const top = step * Math.ceil(tallest / step);
  const plot = element("div", "plot");
  for (let value = 0; value <= top; value += step) plot.append(gridLine(value, top));
  const columns = bars.map((bar) => column(bar, top));
  plot.append(...columns);

  const legend = BANDS.map((band, index) => element("span", `key ${band}`, names[index]));
  const readout = element("p", "readout", ...legend);
  readout.setAttribute("aria-live", "polite");
  let chosen = -1;
  function choose(index) {
    columns[chosen]?.classList.remove("chosen");
    chosen = index;
    columns[chosen]?.classList.add("chosen");
    readout.replaceChildren(...(bars[chosen] ? [bars[chosen].description] : legend));
  }
  columns.forEach((made, index) => {
    made.addEventListener("mouseenter", () => choose(index));
    made.addEventListener("click", () => bars[index].onPick?.());
  });
  // The readout stays while the pointer is on it, so that it can be selected.
  place.addEventListener("mouseleave", () => choose(-1));
  plot.addEventListener("blur", () => place.matches(":hover") || choose(-1));
  plot.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (move) choose(Math.min(Math.max(chosen + move, 0), bars.length - 1));
    if (event.key === "Enter") bars[chosen]?.onPick?.();
  });
  plot.tabIndex = 0;
  plot.setAttribute("role", "img");
  plot.setAttribute("aria-label", `${title}. The arrow keys read out each bar.`);
  place.append(plot, readout);
}
