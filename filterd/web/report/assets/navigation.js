// Moving about in the list, with the keyboard's focus and the browser's history kept in step.
// The state is not put in the address, where a sender or a search would outlive the file.

// These never come or go, so a number names one even after a reload.
const allButtons = () => [...document.querySelectorAll("button")];

// A search or a sort, which Back does not undo by itself.
function refine(changes) {
  showList(changes);
  history.replaceState({ list }, "");
}

// A step that Back undoes, returning to the button that was pressed.
function goTo(changes, event) {
  const isNew = Object.entries(changes).some(([name, value]) => list[name] !== value);
  if (!isNew && byId("list").contains(event.currentTarget)) return;
  history.replaceState({ list, pressed: allButtons().indexOf(event.currentTarget) }, "");
  history.pushState({ list: { ...list, ...changes } }, "");
  showList(changes);
}

function jumpToList(view, sender, event) {
  goTo({ ...startOfView(view), sender, words: "" }, event);
  byId("list").scrollIntoView();
  byId("list-heading").focus({ preventScroll: true });
}

function turnPage(step, event) {
  goTo({ page: list.page + step }, event);
  byId("list").scrollIntoView();
  document.querySelector(".message").focus();
}

function restore(state) {
  // A newer report may have replaced the file, and lack a column that was sorted by.
  if (!state || !COLUMNS[state.list.column]) return;
  if (VIEWS[state.list.view].needsOtherFilter && !hasOtherFilter) return;
  showList(state.list);
  (allButtons()[state.pressed] ?? byId("list-heading")).focus({ preventScroll: true });
}

function followHistory() {
  addEventListener("popstate", (event) => restore(event.state));
  restore(history.state);
}
