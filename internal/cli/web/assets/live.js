"use strict";

// patch makes a node equal to a fresh one. It keeps the nodes that are there, and with them
// the focus, the selection, what is typed and what is unfolded.
function patch(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  let at = node.firstChild;
  for (const child of [...fresh.childNodes]) {
    const twin = findTwin(at, child);
    if (!twin) {
      node.insertBefore(child, at);
      continue;
    }
    while (at !== twin) at = remove(at);
    at = twin.nextSibling;
    patch(twin, child);
  }
  while (at) at = remove(at);
}

// findTwin looks ahead only for a node with an ID.
function findTwin(at, fresh) {
  while (at && fresh.id && at.id !== fresh.id) at = at.nextSibling;
  return at && at.nodeName === fresh.nodeName && at.id === fresh.id ? at : null;
}

function remove(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

// unsent reports whether this page answers a request to cancel that the cluster has not taken yet.
function unsent() {
  return document.getElementById("unsent") !== null;
}

// refresh returns why the page is out of date, or "".
async function refresh() {
  let response, text;
  try {
    response = await fetch(location.href, { method: unsent() ? "POST" : "GET", headers: { "Shuffled-Refresh": "1" } });
    text = await response.text();
  } catch {
    return "shuffled ui has stopped";
  }
  if (response.redirected) {
    location.replace(response.url);
    return "";
  }
  if (response.status !== 200) return text;
  const fresh = new DOMParser().parseFromString(text, "text/html");
  document.title = fresh.title;
  patch(document.getElementById("page"), fresh.getElementById("page"));
  return "";
}

function tell(trouble) {
  const notice = document.getElementById("notice");
  const message = trouble && "Not up to date: " + trouble;
  if (notice.textContent !== message) notice.textContent = message;
}

// follow rests longer after a slow answer, so that watching a large job costs its cluster little.
async function follow() {
  let rest = 1000;
  let trouble = "";
  while (document.querySelector("[data-live]")) {
    await new Promise((wake) => setTimeout(wake, rest));
    if (document.hidden && !unsent()) continue;
    const start = performance.now();
    const overdue = setTimeout(tell, 4000, trouble || "waiting for the cluster");
    trouble = await refresh();
    clearTimeout(overdue);
    tell(trouble);
    rest = trouble ? 1000 : Math.min(Math.max(5 * (performance.now() - start), 1000), 5000);
  }
}

follow();
