// The list of messages. Only one page of it is ever in the document, which keeps it quick.

const PAGE_ROWS = 25;
const hasOtherFilter = sum(summary.agreement.flat()) > 0;

// A row is in the order in which listing.py writes it.
function toMessage([points, day, sender, subject, reasons, opinion, source, index, id]) {
  const [theirs, theirScore] = opinion ?? [null, null];
  const band = bandOf(points);
  return { points, band, day, sender, subject, reasons, theirs, theirScore, source, index, id };
}

const messages = rows.map(toMessage);

const VIEWS = {
  all: {
    name: "All",
    note: "Everything flagged, doubtful or disputed. Other good mail is not listed.",
    holds: () => true,
  },
  flagged: {
    name: "Flagged",
    note: "Called spam. Good mail flagged by mistake is most likely among the lowest points.",
    holds: (message) => message.band === "spam",
  },
  doubtful: {
    name: "Doubtful",
    note: "Passed as good mail, but only just. Missed spam is most likely here.",
    holds: (message) => message.band === "doubtful",
    descending: true,
  },
  only_ours: {
    name: "Only filterd flags",
    note: "Flagged by filterd and passed by the other filter: a catch, or a false alarm.",
    holds: (message) => message.band === "spam" && message.theirs === false,
    needsOtherFilter: true,
  },
  only_theirs: {
    name: "Only the other flags",
    note: "Passed by filterd and flagged by the other filter: a miss, or a rescue.",
    holds: (message) => message.band !== "spam" && message.theirs === true,
    needsOtherFilter: true,
    descending: true,
  },
};

const reasonName = ([number]) => summary.listing.reasons[number][0];
const reasonText = ([number]) => summary.listing.reasons[number][1];
const reasonPoints = ([, points]) => element("b", points > 0 ? "spam" : "good", signed(points));
const fromMail = (text, absent) => (text ? element("bdi", "", text) : element("i", "", absent));

function theirVerdict({ theirs, theirScore }) {
  if (theirs === null) return "";
  return `${theirs ? "flagged" : "passed"}${theirScore === null ? "" : ` (${minus(theirScore)})`}`;
}

function reasonLine(reason) {
  return element("div", "reason", reasonPoints(reason), reasonText(reason));
}

function strongestReasons({ reasons }) {
  const lines = reasons.slice(0, 2).map(reasonLine);
  if (reasons.length > 2) lines.push(element("i", "more", `and ${reasons.length - 2} more`));
  return lines;
}

const COLUMNS = {
  points: {
    name: "Points",
    key: (message) => message.points,
    cell: ({ band, points }) => [element("span", `pill ${band}`, minus(points.toFixed(1)))],
  },
  day: { name: "Date", key: (message) => message.day, cell: (message) => [message.day] },
  sender: {
    name: "From",
    key: (message) => message.sender.replace(/^["'<\s]+/, "").toLowerCase(),
    cell: (message) => [element("div", "clamped", fromMail(message.sender, "no sender"))],
  },
  subject: {
    name: "Subject",
    key: (message) => message.subject.toLowerCase(),
    cell: (message) => [element("div", "clamped", fromMail(message.subject, "no subject"))],
  },
  reasons: {
    name: "Strongest reasons",
    key: (message) => message.reasons.map(reasonName).join(),
    cell: strongestReasons,
  },
  ...(hasOtherFilter && {
    theirs: {
      name: "Other filter",
      key: ({ theirs, theirScore }) => (theirs === null ? -1 : 1 + theirs) * 1e5 + theirScore,
      cell: (message) => [theirVerdict(message)],
    },
  }),
};

const list = { view: "all", column: "points", descending: false, page: 0, sorted: [], found: [] };

function searchText(message) {
  const { sender, subject, day, source, id, reasons } = message;
  const why = reasons.map((reason) => `${reasonName(reason)} ${reasonText(reason)}`);
  return [sender, subject, day, source, id, ...why].join("\n").toLowerCase();
}

function detailRow(message) {
  const named = (reason) => {
    const line = reasonLine(reason);
    line.append(" ", element("code", "", reasonName(reason)));
    return line;
  };
  const facts = [
    ["From", [fromMail(message.sender, "none")]],
    ["Subject", [fromMail(message.subject, "none")]],
    ["Message-ID", [fromMail(message.id, "none")]],
    ["File", [fromMail(message.source, "none"), element("i", "", ` index ${message.index}`)]],
    ["Reasons", message.reasons.map(named)],
  ].flatMap(([name, parts]) => [element("dt", "", name), element("dd", "", ...parts)]);
  const cell = element("td", "", element("dl", "", ...facts));
  cell.colSpan = Object.keys(COLUMNS).length;
  return element("tr", "detail", cell);
}

function messageRow(message) {
  const cells = Object.entries(COLUMNS).map(([id, { cell }]) => element("td", id, ...cell(message)));
  const row = element("tr", "message", ...cells);
  function toggle() {
    if (row.classList.toggle("open")) row.after(detailRow(message));
    else row.nextSibling.remove();
  }
  row.tabIndex = 0;
  row.addEventListener("click", () => getSelection().isCollapsed && toggle());
  row.addEventListener("keydown", (event) => event.key === "Enter" && toggle());
  return row;
}

function turnTo(page) {
  list.page = page;
  const first = page * PAGE_ROWS;
  const shown = list.found.slice(first, first + PAGE_ROWS);
  byId("messages").tBodies[0].replaceChildren(...shown.map(messageRow));
  byId("range").textContent = shown.length
    ? `${count(first + 1)} to ${count(first + shown.length)} of ${count(list.found.length)}`
    : "No message matches.";
  byId("previous").disabled = page === 0;
  byId("next").disabled = first + PAGE_ROWS >= list.found.length;
}

function search() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (message) =>
    words.every((word) => (message.text ??= searchText(message)).includes(word));
  list.found = list.sorted.filter(matches);
  turnTo(0);
}

function sortBy(column, descending) {
  Object.assign(list, { column, descending });
  const direction = descending ? -1 : 1;
  list.sorted = messages
    .filter(VIEWS[list.view].holds)
    .map((message) => [COLUMNS[column].key(message), message])
    .sort(([a], [b]) => direction * ((a > b) - (a < b)))
    .map(([, message]) => message);
  for (const heading of byId("messages").tHead.rows[0].cells) {
    const order = descending ? "descending" : "ascending";
    heading.setAttribute("aria-sort", heading.className === column ? order : "none");
  }
  search();
}

function showView(view) {
  list.view = view;
  for (const choice of byId("views").children) {
    choice.setAttribute("aria-pressed", choice.value === view);
  }
  byId("view-note").textContent = `${VIEWS[view].note} Click a row for details.`;
  sortBy("points", Boolean(VIEWS[view].descending));
}

function jumpToList(view, words = "") {
  byId("search").value = words;
  showView(view);
  byId("list").scrollIntoView();
}

function describeCap({ group, listed, total }) {
  const kind = {
    flagged: hasOtherFilter ? "flagged messages not in dispute" : "flagged messages",
    doubtful: hasOtherFilter ? "doubtful messages not in dispute" : "doubtful messages",
    only_ours: "messages that only filterd flags",
    only_theirs: "messages that only the other filter flags",
  }[group];
  return `Of ${count(total)} ${kind}, the ${count(listed)} nearest the threshold are listed.`;
}

function drawList() {
  for (const [view, { name, holds, needsOtherFilter }] of Object.entries(VIEWS)) {
    if (needsOtherFilter && !hasOtherFilter) continue;
    const size = element("span", "", count(messages.filter(holds).length));
    const choice = button("", () => showView(view), name, " ", size);
    choice.value = view;
    byId("views").append(choice);
  }
  for (const [column, { name }] of Object.entries(COLUMNS)) {
    const sort = () => sortBy(column, list.column === column && !list.descending);
    byId("messages").tHead.rows[0].append(element("th", column, button("", sort, name)));
  }
  const caps = summary.listing.capped.map(describeCap);
  byId("capped").hidden = !caps.length;
  byId("capped").append(caps.join(" "), " The totals and charts count every message.");
  byId("search").addEventListener("input", search);
  byId("previous").addEventListener("click", () => turnTo(list.page - 1));
  byId("next").addEventListener("click", () => turnTo(list.page + 1));
  showView(summary.totals[2] ? "flagged" : "all");
}
