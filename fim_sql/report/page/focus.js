// Keeps the focused control in each history entry, so that Back and Forward return the keyboard to it.
"use strict";

const FOCUSABLE = "button, input, select, summary";

// The controls are rebuilt for each view, so one is stored as its nearest ancestor with an id, and its index in that.
function saveFocus() {
  const control = document.activeElement;
  const container = control?.closest("[id]");
  if (!container) return;
  const index = [...container.querySelectorAll(FOCUSABLE)].indexOf(control);
  history.replaceState({ containerId: container.id, index }, "");
}

function restoreFocus() {
  const container = byId(history.state?.containerId);
  (container?.querySelectorAll(FOCUSABLE)[history.state.index] ?? container)?.focus({ preventScroll: true });
}
