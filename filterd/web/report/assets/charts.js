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

// A bar is {counts, tick, marker, description}. The pointer or the arrow keys choose one to read.
function drawChart(place, title, bars) {
  const tallest = Math.max(1, ...bars.map((bar) => sum(bar.counts)));
  const step = gridStep(tallest);
  const top = step * Math.ceil(tallest / step);
  const plot = element("div", "plot");
  for (let value = 0; value <= top; value += step) plot.append(gridLine(value, top));
  const columns = bars.map((bar) => column(bar, top));
  plot.append(...columns);

  const legend = BANDS.map((band) => element("span", `key ${band}`, band));
  const readout = element("p", "readout", ...legend);
  readout.setAttribute("aria-live", "polite");
  let chosen = -1;
  function choose(index) {
    columns[chosen]?.classList.remove("chosen");
    chosen = index;
    columns[chosen]?.classList.add("chosen");
    readout.replaceChildren(...(bars[chosen] ? [bars[chosen].description] : legend));
  }
  columns.forEach((made, index) => made.addEventListener("mouseenter", () => choose(index)));
  plot.addEventListener("mouseleave", () => choose(-1));
  plot.addEventListener("blur", () => choose(-1));
  plot.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (move) choose(Math.min(Math.max(chosen + move, 0), bars.length - 1));
  });
  plot.tabIndex = 0;
  plot.setAttribute("role", "img");
  plot.setAttribute("aria-label", `${title}. The arrow keys read out each bar.`);
  place.append(plot, readout);
}

function describeScores(bar, atOrAbove) {
  const { lowest, highest } = summary.histogram;
  const [from, to] = [minus(bar.points), minus(bar.points + 1)];
  const range = { [lowest]: `Under ${to}`, [highest]: `${from} or more` }[bar.points];
  const text = `${range ?? `${from} to ${to}`} points: ${counted(sum(bar.counts), "message")}.`;
  if (bar.points < 1) return text;
  return `${text} With required_points: ${from}, ${count(atOrAbove)} would be flagged.`;
}

function drawScores() {
  let atOrAbove = sum(summary.totals);
  const bars = summary.histogram.bars.map((bar) => {
    const description = describeScores(bar, atOrAbove);
    atOrAbove -= sum(bar.counts);
    return {
      counts: bar.counts,
      tick: bar.points % 5 === 0 && minus(bar.points),
      marker: bar.points === Math.ceil(summary.required) && "spam",
      description,
    };
  });
  byId("scores-note").textContent = `Messages by points. Spam starts at ${summary.required}.`;
  drawChart(byId("scores"), "Messages by points", bars);
}

function periodName(period, start) {
  const [year, month] = start.split("-").map(Number);
  if (period === "year") return `${year}`;
  if (period === "quarter") return `Q${(month + 2) / 3} ${year}`;
  return period === "month" ? `${MONTHS[month - 1]} ${year}` : dayName(start);
}

function drawTimeline() {
  const { period, bars, undated, strays } = summary.timeline;
  const notes = [bars.length ? `Messages by ${period}.` : "No message has a date."];
  const leftOut = [
    undated && `${count(undated)} with no date`,
    strays && `${count(strays)} dated far from the rest`,
  ].filter(Boolean);
  if (bars.length && leftOut.length) notes.push(`Not drawn: ${leftOut.join(", ")}.`);
  byId("timeline-note").textContent = notes.join(" ");
  if (!bars.length) return;
  const between = Math.ceil(bars.length / 4);
  const drawn = bars.map(({ start, counts }, index) => {
    const [name, total, spam] = [periodName(period, start), sum(counts), counts[2]];
    return {
      counts,
      tick: index % between === Math.floor((between - 1) / 2) && name,
      description:
        `${period === "week" ? "Week of " : ""}${name}: ${counted(total, "message")}, ` +
        `${count(spam)} spam (${percent(spam, total)}), ${count(counts[1])} doubtful.`,
    };
  });
  drawChart(byId("timeline"), `Spam and good mail by ${period}`, drawn);
}
