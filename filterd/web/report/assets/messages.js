// The listed messages: their kinds, their columns, and the row that shows one.

// A row is in the order in which listing.py writes it.
function toMessage([points, day, sender, subject, reasons, opinion, source, index, id, address]) {
  const [theirs, theirScore] = opinion ?? [null, null];
  const band = bandOf(points);
  return {
    points, band, day, sender, address, subject, reasons, theirs, theirScore, source, index, id,
  };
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
  return element("div", "reason", reasonPoints(reason), element("span", "", reasonText(reason)));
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

// People type a word with or without its joiners, and an accent as one character or as two.
const searchable = (text) => text.replace(/\p{Cf}/gu, "").normalize().toLowerCase();

function searchText(message) {
  const { sender, subject, day, source, id, reasons } = message;
  const why = reasons.map((reason) => `${reasonName(reason)} ${reasonText(reason)}`);
  return searchable([sender, subject, day, source, id, ...why].join("\n"));
}

function detailRow(message) {
  const named = (reason) => {
    const line = reasonLine(reason);
    line.lastChild.append(" ", element("code", "", reasonName(reason)));
    return line;
  };
  const ownScale = element("i", "", message.theirScore === null ? "" : " on its own scale");
  const facts = [
    ["From", [fromMail(message.sender, "none")]],
    ["Subject", [fromMail(message.subject, "none")]],
    ["Message-ID", [fromMail(message.id, "none")]],
    ["File", [fromMail(message.source, "none"), element("i", "", ` index ${message.index}`)]],
    ...(message.theirs === null ? [] : [["Other filter", [theirVerdict(message), ownScale]]]),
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
    row.ariaExpanded = row.classList.contains("open");
  }
  row.tabIndex = 0;
  row.ariaExpanded = false;
  const isSelecting = () => !getSelection().isCollapsed && getSelection().containsNode(row, true);
  row.addEventListener("click", () => isSelecting() || toggle());
  row.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    toggle();
  });
  return row;
}
