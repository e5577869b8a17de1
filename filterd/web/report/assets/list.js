// The list of messages. Only one page of it is ever in the document, which keeps it quick.

const PAGE_ROWS = 25;

// All that decides what the list shows. A sender is an exact address, or null for everyone.
const list = { view: "all", sender: null, words: "", column: "points", descending: false, page: 0 };
const lastSort = { of: null, sorted: [] };

const isFromSender = (message) => list.sender === null || message.address === list.sender;

function startOfView(view) {
  return { view, column: "points", descending: Boolean(VIEWS[view].descending), page: 0 };
}

function sortedMessages() {
  const { view, sender, column, descending } = list;
  const of = JSON.stringify([view, sender, column, descending]);
  if (lastSort.of === of) return lastSort.sorted;
  const direction = descending ? -1 : 1;
  const sorted = messages
    .filter((message) => VIEWS[view].holds(message) && isFromSender(message))
    .map((message) => [COLUMNS[column].key(message), message])
    .sort(([a], [b]) => direction * ((a > b) - (a < b)))
    .map(([, message]) => message);
  Object.assign(lastSort, { of, sorted });
  return sorted;
}

function foundMessages() {
  const words = searchable(list.words).split(/\s+/).filter(Boolean);
  return sortedMessages().filter((message) =>
    words.every((word) => (message.text ??= searchText(message)).includes(word)),
  );
}

function showControls() {
  const fromSender = messages.filter(isFromSender);
  for (const choice of byId("views").children) {
    choice.setAttribute("aria-pressed", choice.value === list.view);
    choice.lastChild.textContent = count(fromSender.filter(VIEWS[choice.value].holds).length);
  }
  for (const heading of byId("messages").tHead.rows[0].cells) {
    const order = list.descending ? "descending" : "ascending";
    heading.setAttribute("aria-sort", heading.className === list.column ? order : "none");
  }
  byId("view-note").textContent = `${VIEWS[list.view].note} Open a row for details.`;
  byId("sender-filter").hidden = list.sender === null;
  byId("sender").textContent = list.sender;
  if (byId("search").value !== list.words) byId("search").value = list.words;
}

function showList(changes) {
  Object.assign(list, changes);
  showControls();
  const found = foundMessages();
  const lastPage = Math.max(Math.ceil(found.length / PAGE_ROWS) - 1, 0);
  list.page = Math.min(list.page, lastPage);
  const first = list.page * PAGE_ROWS;
  const shown = found.slice(first, first + PAGE_ROWS);
  byId("messages").tBodies[0].replaceChildren(...shown.map(messageRow));
  byId("range").textContent = shown.length
    ? `${count(first + 1)} to ${count(first + shown.length)} of ${count(found.length)}`
    : "No message matches.";
  byId("previous").disabled = list.page === 0;
  byId("next").disabled = list.page === lastPage;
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

function drawLimits() {
  const { capped, shortened } = summary.listing;
  const notes = capped.map(describeCap);
  if (capped.length) notes.push("The totals and charts count every message.");
  if (shortened) {
    notes.push(`In ${counted(shortened, "message")}, very long text is cut at “…”.`);
    notes.push("Search does not find what is cut.");
  }
  byId("capped").hidden = !notes.length;
  byId("capped").textContent = notes.join(" ");
}

function drawList() {
  for (const [view, { name, needsOtherFilter }] of Object.entries(VIEWS)) {
    if (needsOtherFilter && !hasOtherFilter) continue;
    const choice = button("", (event) => goTo(startOfView(view), event), name, " ", element("span"));
    choice.value = view;
    byId("views").append(choice);
  }
  for (const [column, { name }] of Object.entries(COLUMNS)) {
    const sort = () =>
      refine({ column, descending: list.column === column && !list.descending, page: 0 });
    byId("messages").tHead.rows[0].append(element("th", column, button("", sort, name)));
  }
  drawLimits();
  byId("search").addEventListener("input", ({ target }) => refine({ words: target.value, page: 0 }));
  byId("previous").addEventListener("click", (event) => turnPage(-1, event));
  byId("next").addEventListener("click", (event) => turnPage(1, event));
  byId("all-senders").addEventListener("click", (event) => jumpToList(list.view, null, event));
  showList(startOfView(summary.totals[2] ? "flagged" : "all"));
}
