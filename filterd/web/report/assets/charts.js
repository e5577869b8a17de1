// The report's two charts.

function describeScores(bar) {
  const { lowest, highest } = summary.histogram;
  const [from, to] = [minus(bar.points), minus(bar.points + 1)];
  const range = { [lowest]: `Under ${to}`, [highest]: `${from} or more` }[bar.points];
  const text = `${range ?? `${from} to ${to}`} points: ${counted(sum(bar.counts), "message")}.`;
  if (bar.points < LOWEST_THRESHOLD) return text;
  return `${text} If spam started at ${from}, ${count(flaggedFrom(bar.points))} would be flagged.`;
}

function drawScores() {
  const bars = summary.histogram.bars.map((bar) => ({
    counts: bar.counts,
    tick: bar.points % 5 === 0 && minus(bar.points),
    marker: bar.points === Math.ceil(summary.required) && "spam",
    description: describeScores(bar),
    onPick: () => bar.points >= LOWEST_THRESHOLD && tryThreshold(bar.points),
  }));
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
