"use strict";

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && event.target !== search && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.select();
  }
});

// Swaps in the live parts of a fresh copy of the page, and keeps the keyboard's place.
async function refresh() {
  const response = await fetch(location.origin + location.pathname + location.search);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const old of document.querySelectorAll("[data-live]")) {
    const part = fresh.getElementById(old.id);
    const isSelected = !getSelection().isCollapsed && getSelection().containsNode(old, true);
    if (!part || part.isEqualNode(old) || isSelected) continue;
    const link = old.contains(document.activeElement) && document.activeElement.getAttribute("href");
    old.replaceWith(part);
    [...part.querySelectorAll("a")].find((a) => a.getAttribute("href") === link)?.focus({ preventScroll: true });
  }
}

async function keepFresh() {
  try {
    if (!document.hidden) await refresh();
  } catch {
    Object.assign(document.querySelector("#state .tag"), { className: "tag bad", textContent: "no answer" });
  }
  setTimeout(keepFresh, 2000);
}

if (document.querySelector("main [data-live]")) setTimeout(keepFresh, 2000);
