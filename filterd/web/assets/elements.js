// What the scripts of the report and the console share. It comes first.
"use strict";

const BANDS = ["good", "doubtful", "spam"];
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

const byId = (id) => document.getElementById(id);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const minus = (text) => String(text).replace("-", "−");
const signed = (points) => (points < 0 ? "−" : "+") + Math.abs(points).toFixed(1);

// Strings among the children become text nodes, never markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function button(className, onClick, ...children) {
  const made = element("button", className, ...children);
  made.addEventListener("click", onClick);
  return made;
}

// Never rounds a few down to none, or nearly all up to all.
function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  if (share > 0 && share < 0.1) return "under 0.1%";
  if (share > 99.9 && share < 100) return "over 99.9%";
  return `${Number(share.toFixed(1))}%`;
}

function dayName(isoDate) {
  const [year, month, day] = isoDate.split("-").map(Number);
  return `${day} ${MONTHS[month - 1]} ${year}`;
}
