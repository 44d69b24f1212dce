// Keeps the part of a page that has `data-live` current. Everything else works without scripts.

const PATIENCE_MS = 30_000;
let currentAt = new Date();

async function refresh() {
  const began = performance.now();
  let hasMore = true;
  try {
    if (!document.hidden) hasMore = await update();
  } catch (error) {
    showAsStale(error.cause ?? "The server does not answer.");
  }
  const isCrawling = document.querySelector('[data-health="crawling"]');
  // A large store is asked less often, so that watching a crawl does not slow it.
  const rest = Math.min(10 * (performance.now() - began), PATIENCE_MS);
  if (hasMore) setTimeout(refresh, Math.max(isCrawling ? 1000 : 2000, rest));
}

// Says whether the page can go on changing.
async function update() {
  const answer = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!answer.ok) {
    const causes = { 401: "You are no longer logged in.", 404: "This has been removed." };
    throw new Error(answer.status, { cause: causes[answer.status] ?? "The server cannot read the store." });
  }
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  const fresh = page.querySelector("[data-live]");
  const focused = document.activeElement;
  patch(document.querySelector("[data-live]"), fresh);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  currentAt = new Date();
  document.body.classList.remove("is-stale");
  document.getElementById("away").hidden = true;
  return fresh.dataset.live !== "done";
}

// Makes a node like another in place, so that the focus, typed text and open menus stay.
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || shown.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) shown.setAttribute(name, fresh.getAttribute(name));
    else shown.removeAttribute(name);
  }
  const spare = [...shown.childNodes];
  const children = [...fresh.childNodes].map((child) => {
    const at = spare.findIndex((each) => keyOf(each) === keyOf(child));
    if (at < 0) return child;
    const [kept] = spare.splice(at, 1);
    patch(kept, child);
    return kept;
  });
  for (const child of spare) child.remove();
  children.forEach((child, at) => {
    if (shown.childNodes[at] !== child) shown.insertBefore(child, shown.childNodes[at] ?? null);
  });
}

// A link or a button that has the focus must never turn into one that does something else.
function keyOf(node) {
  return [node.nodeName, ...["id", "href", "action", "formaction"].map((name) => node.getAttribute?.(name))].join();
}

function showAsStale(cause) {
  const notice = document.getElementById("away");
  const text = `${cause} This is how things stood at ${currentAt.toLocaleTimeString()}.`;
  if (notice.textContent !== text) notice.textContent = text;
  notice.hidden = false;
  document.body.classList.add("is-stale");
  for (const state of document.querySelectorAll('[data-health="crawling"]')) state.dataset.health = "unknown";
  for (const badge of document.querySelectorAll(".badge.crawling")) {
    badge.className = "badge";
    badge.textContent = "unknown";
  }
}

// The server puts changes under the days of this zone.
document.cookie = `crawlproj_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; max-age=34560000; samesite=lax`;
if (document.querySelector('[data-live=""]')) setTimeout(refresh, 1000);
