// What another threshold would flag, and the line of configuration that sets it.

const LOWEST_THRESHOLD = 1;

function flaggedFrom(points) {
  if (points === summary.required) return summary.totals[2];
  const bars = summary.histogram.bars.filter((bar) => bar.points >= points);
  return sum(bars.flatMap((bar) => bar.counts));
}

function tryThreshold(points) {
  const flagged = flaggedFrom(points);
  const change = flagged - summary.totals[2];
  const difference = `${count(Math.abs(change))} ${change > 0 ? "more" : "fewer"} than`;
  byId("threshold").value = points;
  byId("effect").textContent =
    `${counted(flagged, "message")} would be flagged, ${change ? difference : "as"} in this scan.`;
  byId("setting").textContent = `required_points: ${points}`;
  byId("copied").textContent = "";
}

async function copySetting() {
  getSelection().selectAllChildren(byId("setting"));
  try {
    await navigator.clipboard.writeText(byId("setting").textContent);
    byId("copied").textContent = "Copied.";
  } catch {
    byId("copied").textContent = "Selected: copy it with your browser.";
  }
}

function drawThreshold() {
  const whole = summary.histogram.bars.map((bar) => bar.points);
  const choices = new Set([summary.required, ...whole.filter((it) => it >= LOWEST_THRESHOLD)]);
  for (const points of [...choices].sort((a, b) => a - b)) {
    byId("threshold").append(new Option(counted(points, "point"), points));
  }
  byId("threshold").addEventListener("change", ({ target }) => tryThreshold(Number(target.value)));
  byId("copy").addEventListener("click", copySetting);
  tryThreshold(summary.required);
}
