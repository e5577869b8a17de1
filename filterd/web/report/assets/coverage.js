// What was scanned, and what of it the figures leave out.

const NAMED_AT_ONCE = 3;

function namedLines({ named, total }) {
  const lines = named.map((text) => element("li", "", element("bdi", "", text)));
  if (total > named.length) lines.push(element("li", "", `and ${count(total - named.length)} more`));
  const first = element("ul", "", ...lines.splice(0, NAMED_AT_ONCE));
  if (!lines.length) return [first];
  const opener = element("summary", "", `${count(total - NAMED_AT_ONCE)} more`);
  return [first, element("details", "", opener, element("ul", "", ...lines))];
}

function drawCoverage() {
  const { paths, failures, omitted, readInPart } = summary.coverage;
  byId("scanned").hidden = !paths.total;
  byId("scanned").append(element("div", "", ...namedLines(paths)));
  const kinds = omitted.map(([kind, number]) => `${count(number)} ${kind}`);
  byId("omitted").textContent = [
    kinds.length && `Passed over: ${kinds.join(", ")}.`,
    readInPart && `${counted(readInPart, "message")} could be read and scored only in part.`,
  ].filter(Boolean).join(" ");
  if (!failures.total) return;
  document.title += " (incomplete)";
  byId("failures").hidden = false;
  byId("failures").append(...namedLines(failures));
}
