// Keeps the sites' cards current. Everything else works without scripts.

async function refresh() {
  const began = performance.now();
  try {
    if (!document.hidden) replaceStates(await (await fetch("/live")).text());
  } catch {
    // The server is away, and may come back.
  }
  const isCrawling = document.querySelector('[data-health="crawling"]');
  // A large store is asked less often, so that watching a crawl does not slow it.
  setTimeout(refresh, Math.max(isCrawling ? 1000 : 3000, 20 * (performance.now() - began)));
}

function replaceStates(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  for (const shown of document.querySelectorAll(".state")) {
    const state = fresh.getElementById(shown.id);
    if (!state || state.isEqualNode(shown)) continue;
    // The chart and the changes are out of date too, once a crawl has ended.
    const hasEnded = shown.dataset.health === "crawling" && state.dataset.health !== "crawling";
    if (hasEnded && document.activeElement === document.body) location.reload();
    shown.replaceWith(state);
  }
}

if (document.querySelector(".state")) setTimeout(refresh, 1000);
