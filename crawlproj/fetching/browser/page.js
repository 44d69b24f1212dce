// Runs before a page's own scripts. It tells whether the page is still at work, and writes out its DOM.
(() => {
  const SHORT_TIMER_MS = 1000;
  const LONGEST_TIMER_MS = 20000;
  const CLOCK = /\d+:\d\d(?::\d\d)?(?:[.,]\d+)?|\d[\d.]* ?(?:ms|s|secs?|seconds?)\b/g;
  const DATE = /\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\b[AP]M\b/g;
  const SPINNER = "[aria-busy=true], [role=progressbar], [class*=spinner i], [class*=skeleton i], .loading, .loader";
  const LOADING = /\b(?:loading|connecting|please wait)(?: \w+){0,3} ?(?:\.\.\.|…)/i;
  const NO_TEXT = new Set(["script", "style", "noscript", "template"]);
  const { setTimeout, requestAnimationFrame, requestIdleCallback } = window;

  window.open = () => null;
  for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection", "WebTransport", "SharedWorker"]) {
    delete window[name];
  }

  /** The children that a reader sees, through open shadow roots and their slots. */
  function childrenOf(node) {
    const assigned = node.localName === "slot" && node.assignedNodes ? node.assignedNodes() : [];
    return assigned.length ? assigned : (node.shadowRoot || node).childNodes;
  }

  function textOf(node) {
    if (node.nodeType === Node.TEXT_NODE) return node.data;
    if (NO_TEXT.has(node.localName)) return "";
    let text = "", ownText = "";
    for (const child of childrenOf(node)) {
      text += textOf(child);
      if (child.nodeType === Node.TEXT_NODE) ownText += child.data;
    }
    if (ownText.includes(":")) noteTick(node, ownText);
    return text;
  }

  // A clock is an element whose time has been seen to change, and to show the present minute.
  const lastTimes = new WeakMap(), clocks = new WeakSet();
  function noteTick(element, text) {
    const last = lastTimes.get(element) ?? text;
    const minute = (ago) => new Date(Date.now() - ago).toISOString().slice(13, 16);
    const hasTicked = last !== text && last.replace(CLOCK, "") === text.replace(CLOCK, "");
    if (hasTicked && [0, 2000].some((ago) => text.includes(minute(ago)))) clocks.add(element);
    lastTimes.set(element, text);
  }

  // The version counts changes of the text. A clock that ticks is none, and neither is a change of style.
  let version = 0, lastText = "", isDirty = true;
  const observer = new MutationObserver(() => { isDirty = true; });
  const observe = (root) => observer.observe(root, { childList: true, characterData: true, subtree: true });
  observe(document);
  const { attachShadow } = Element.prototype;
  Element.prototype.attachShadow = function (options) {
    const root = attachShadow.call(this, options);
    observe(root);
    return root;
  };

  function currentVersion() {
    if (observer.takeRecords().length || isDirty) {
      const text = document.body ? textOf(document.body).replace(CLOCK, "") : "";
      if (text !== lastText) version++;
      lastText = text;
      isDirty = false;
    }
    return version;
  }

  // A timer that repeats is not waited for once it has run without changing the text.
  const timers = new Map(), idleRuns = new Map();
  for (const [name, runsToBeIdle] of [["setTimeout", 2], ["setInterval", 1]]) {
    const start = window[name];
    window[name] = (callback, delay, ...rest) => {
      if (typeof callback !== "function" || delay > LONGEST_TIMER_MS) return start(callback, delay, ...rest);
      const source = Function.prototype.toString.call(callback);
      const id = start(() => {
        if (name === "setTimeout") timers.delete(id);
        const before = currentVersion(), last = idleRuns.get(source);
        idleRuns.set(source, { version: before, count: last?.version === before ? last.count + 1 : 1 });
        callback.apply(window, rest);
      }, delay);
      timers.set(id, { source, runsToBeIdle, isShort: !(delay > SHORT_TIMER_MS) });
      return id;
    };
  }
  for (const name of ["clearTimeout", "clearInterval"]) {
    const clear = window[name];
    window[name] = (id) => { timers.delete(id); clear(id); };
  }

  // A deferred script may have arrived, and still be compiling.
  let isParsed = false;
  window.addEventListener("DOMContentLoaded", () => { isParsed = true; }, true);
  const hasRunItsScripts = () => isParsed || document.readyState === "complete";

  let hasWorker = false;
  window.Worker = new Proxy(Worker, {
    construct(...given) {
      hasWorker = true;
      return Reflect.construct(...given);
    },
  });

  function showsLoading() {
    const hasSpinner = [...document.querySelectorAll(SPINNER)].some((each) => each.checkVisibility());
    return hasSpinner || (LOADING.test(lastText) && LOADING.test(document.body.innerText));
  }

  function isAwaited({ source, runsToBeIdle }) {
    const runs = idleRuns.get(source);
    return !(runs?.version === version && runs.count >= runsToBeIdle);
  }

  /** The state of the page, after the next frame and whatever work was queued. */
  async function state(selector) {
    const before = currentVersion();
    await new Promise((done) => {
      requestAnimationFrame(() => requestIdleCallback(done, { timeout: 100 }));
      setTimeout(done, 250);
    });
    const isChanging = currentVersion() !== before || !hasRunItsScripts();
    const awaited = [...timers.values()].filter(isAwaited);
    return {
      is_busy: isChanging || awaited.some((timer) => timer.isShort),
      has_timers: awaited.length > 0,
      has_worker: hasWorker,
      shows_loading: showsLoading(),
      has_match: Boolean(selector) && matches(document, selector),
    };
  }

  function matches(root, selector) {
    if (root.querySelector(selector)) return true;
    return [...root.querySelectorAll("*")].some((each) => each.shadowRoot && matches(each.shadowRoot, selector));
  }

  /** The DOM as HTML. It is copied to a document without a window, where nothing runs or loads. */
  function snapshot() {
    const inert = document.implementation.createHTMLDocument("");
    function copy(node, parent) {
      if (node.nodeType === Node.COMMENT_NODE || node.localName === "noscript") return;
      const target = node.localName === "slot" ? parent : parent.appendChild(inert.importNode(node, false));
      // The time of the visit would be a change at every visit.
      if (node.nodeType === Node.TEXT_NODE && clocks.has(node.parentNode)) {
        target.data = node.data.replace(CLOCK, "").replace(DATE, "");
      }
      for (const child of childrenOf(node)) copy(child, target);
    }
    inert.documentElement.remove();
    copy(document.documentElement, inert);
    return {
      html: `<!DOCTYPE html>${inert.documentElement.outerHTML}`.toWellFormed(),
      url: location.href,
      has_id_anchors: Boolean(window.$docsify || window.Docsify),
    };
  }

  Object.defineProperty(window, "__crawlproj", { value: { state, snapshot } });
})();
