// Totals, the comparison with another filter and the top senders. Draws the page, so it comes last.

function drawTotals() {
  const [good, doubtful, spam] = summary.totals;
  const total = good + doubtful + spam;
  const { required, doubtful: from } = summary;
  const tiles = [
    ["good", "Good", good, `Passed, under ${from} points`],
    ["doubtful", "Doubtful", doubtful, `Passed, from ${from} up to ${required} points`],
    ["spam", "Spam", spam, `Flagged, ${required} points or more`],
  ];
  const strip = element("div", "strip");
  for (const [band, name, number, meaning] of tiles) {
    const figure = element("p", "figure", element("b", "", count(number)), percent(number, total));
    const parts = [element("h2", `key ${band}`, name), figure, element("p", "note", meaning)];
    byId("totals").append(element("div", "card", ...parts));
    if (number) strip.appendChild(element("div", `piece ${band}`)).style.flexGrow = number;
  }
  byId("totals").prepend(strip);
}

function drawComparison() {
  const [[neither, onlyTheirs], [onlyOurs, both]] = summary.agreement;
  const compared = sum(summary.agreement.flat());
  const agreed = (number) => element("td", "", element("b", "", count(number)), "agreed");
  function disputed(number, view) {
    if (!number) return element("td", "", element("b", "", "0"), "disputed");
    const jump = (event) => jumpToList(view, null, event);
    const show = button("", jump, element("b", "", count(number)), "show these");
    return element("td", "disputed", show);
  }
  const row = (name, ...cells) => element("tr", "", element("th", "", name), ...cells);
  byId("matrix").tBodies[0].append(
    row("filterd passed", agreed(neither), disputed(onlyTheirs, "only_theirs")),
    row("filterd flagged", disputed(onlyOurs, "only_ours"), agreed(both)),
  );
  byId("agreement").textContent =
    `The two agree on ${percent(neither + both, compared)} of the ` +
    `${counted(compared, "message")} with another filter's verdict in the headers.`;
  byId("comparison-note").textContent =
    neither + onlyOurs
      ? "Either may be wrong: the subjects show which."
      : "That filter seems to mark only spam, so what it passed cannot be compared.";
  byId("comparison").hidden = false;
}

function senderLine({ address, ham, spam }, figure, longest) {
  const bar = element("div", "bar");
  for (const [band, number] of Object.entries({ spam, good: ham })) {
    if (!number) continue;
    bar.appendChild(element("div", `piece ${band}`)).style.width = `${(100 * number) / longest}%`;
  }
  const name = element("bdi", "", address);
  const label = spam ? button("", (event) => jumpToList("flagged", address, event), name) : name;
  const line = element("li", "", label, element("span", "", figure), bar);
  line.title = `${address}: ${count(spam)} flagged, ${count(ham)} passed`;
  return line;
}

function drawSenders() {
  const { senders } = summary;
  const rankings = [
    ["Most flagged", senders.spam, ({ spam }) => count(spam)],
    [
      "Usually passed, sometimes flagged",
      senders.mixed,
      ({ ham, spam }) => `${count(spam)} of ${count(ham + spam)}`,
    ],
    ["Most passed", senders.ham, ({ ham }) => count(ham)],
  ];
  for (const [title, ranking, figure] of rankings) {
    const longest = Math.max(...ranking.map(({ ham, spam }) => ham + spam));
    const lines = ranking.map((sender) => senderLine(sender, figure(sender), longest));
    const body = lines.length ? element("ol", "", ...lines) : element("p", "note", "No one.");
    byId("senders").append(element("div", "", element("h3", "", title), body));
  }
  if (senders.approximate) {
    byId("senders-note").append(" There were too many to remember, so counts may be a little low.");
  }
}

function headline(total) {
  const hasFailures = summary.coverage.failures.total > 0;
  if (!total) return hasFailures ? "No messages could be read" : "No messages were found";
  const flagged = `${count(summary.totals[2])} of ${counted(total, "message")} flagged as spam`;
  return hasFailures ? `Incomplete scan: ${flagged}` : flagged;
}

function drawPage() {
  const total = sum(summary.totals);
  byId("written").textContent = `scan report, ${dayName(summary.written)}`;
  byId("headline").textContent = headline(total);
  drawCoverage();
  if (!total) return;
  drawTotals();
  drawScores();
  drawTimeline();
  drawThreshold();
  if (hasOtherFilter) drawComparison();
  drawSenders();
  drawList();
  document.querySelector("main").hidden = false;
  followHistory();
}

drawPage();
