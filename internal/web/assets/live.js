"use strict";

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && event.target !== search && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.select();
  }
});

// navigator.clipboard is missing on a plain HTTP page off loopback, and this works there too.
addEventListener("click", ({ target }) => {
  if (!target.matches("button.copy")) return;
  const fill = (event) => {
    event.clipboardData.setData("text/plain", target.closest(".program").querySelector("pre").textContent);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  target.textContent = document.execCommand("copy") ? "Copied" : "The browser refused";
  document.removeEventListener("copy", fill);
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

// Changes a node in place, so that what stays keeps its scroll position, focus and selection.
function morph(old, fresh) {
  if (old.isEqualNode(fresh) || old.matches?.("button.copy")) return;
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const [olds, news] = [[...old.childNodes], [...fresh.childNodes]];
  news.forEach((node, i) => (olds[i] ? morph(olds[i], node) : old.append(node)));
  olds.slice(news.length).forEach((node) => node.remove());
}

function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const link = document.activeElement.getAttribute("href");
  for (const old of document.querySelectorAll("[data-live]")) {
    const part = fresh.getElementById(old.id);
    const hadFocus = old.contains(document.activeElement);
    if (part) morph(old, part);
    // A new row above has moved the link that the keyboard was on.
    if (hadFocus && link && document.activeElement.getAttribute("href") !== link) {
      old.querySelector(`a[href="${CSS.escape(link)}"]`)?.focus({ preventScroll: true });
    }
  }
}

const get = async (path) => (await fetch(location.origin + path)).text();
const state = document.getElementById("state");
let answered = new Date();
let ends = 0;

function showEnd(html) {
  ends++;
  show(html);
}

async function keepFresh() {
  const endsBefore = ends;
  try {
    const path = document.querySelector("main [data-live]") ? location.pathname + location.search : "/state";
    const html = await get(document.hidden ? "/state" : path);
    // An answer that was on its way must not undo the end.
    if (ends === endsBefore) show(html);
    answered = new Date();
  } catch {
    if (!state.hasAttribute("data-final")) {
      const tag = Object.assign(document.createElement("span"), { className: "tag bad", textContent: "no answer" });
      state.replaceChildren(tag, ` since ${answered.toLocaleTimeString()}: longtail was killed, or cannot be reached`);
    }
  }
  setTimeout(keepFresh, 2000);
}

const tabs = new BroadcastChannel("end");
tabs.onmessage = ({ data }) => showEnd(data);

async function awaitEnds() {
  for (;;) {
    const html = await get("/state?wait").catch(() => null);
    if (html) {
      showEnd(html);
      tabs.postMessage(html);
    }
    await new Promise((resolve) => setTimeout(resolve, 2000));
  }
}

if (state) {
  setTimeout(keepFresh, 2000);
  // A browser opens only six connections to a server, so one tab waits for all where it can.
  navigator.locks ? navigator.locks.request("end", awaitEnds) : awaitEnds();
}
