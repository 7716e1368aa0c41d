// Runs in every frame before the page's own scripts. `visit.py` calls the methods of `__crawler`.
(() => {
  // The page has settled when it has been unchanged for this long, and no timer is awaited.
  const QUIET_MS = 60;
  // A timer is awaited if it is no longer than this.
  const LONGEST_TIMER_MS = 5000;
  // A timer that is set again and again is awaited for this long without any new content.
  const REPEATING_MS = 1500;
  // An interval of up to this length gets its turn after each change and each scroll.
  const LONGEST_INTERVAL_MS = 500;
  const SCROLLS_AT_ONCE = 10;
  const SMALLEST_FRAME = 40;
  const OVERLAYS = 'dialog,[role*=dialog],[id*=cookie i],[class*=cookie i],[id*=consent i]';
  const SPINNERS = '[aria-busy=true],[role=progressbar]:not([aria-valuenow]),[class*=spinner i],[class*=skeleton i]';
  const LOADING = /^\s*(loading|please wait|wird geladen|lädt|chargement|cargando|carregando|caricamento|laden|загрузка|加载中|読み込み中)[\s.…]*$/i;

  // A page's scripts may give these names to things of their own.
  const {
    setTimeout, clearTimeout, requestAnimationFrame, getComputedStyle,
    Map, Math, MutationObserver, Node, NodeFilter, Number, Object, Promise, Reflect, URL,
  } = window;
  const requestedUrl = location.href;
  const now = performance.now.bind(performance);
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const nextFrame = () => Promise.race([new Promise(requestAnimationFrame), sleep(100)]);

  const wrap = (owner, name, handler) => {
    owner[name] = new Proxy(owner[name], { apply: handler });
  };

  // Changes to the page.

  const shadowRoots = new Map();
  const seenContents = new Set();
  // Each link that the page has had, as a list that shows only its visible rows drops the others.
  const links = new Map();
  let isDirty = true;
  let changedAt = now();

  const observer = new MutationObserver(() => { isDirty = true; });
  const watch = (root) => observer.observe(
    root, { subtree: true, childList: true, characterData: true, attributeFilter: ['href'] });
  watch(document);

  wrap(Element.prototype, 'attachShadow', (attach, host, options) => {
    const root = attach.apply(host, options);
    shadowRoots.set(host, root);
    watch(root);
    return root;
  });

  const shadowOf = (element) => shadowRoots.get(element) ?? element.shadowRoot;
  const roots = () => [document, ...[...shadowRoots.values()].filter((root) => root.isConnected)];
  const all = (selector) => roots().flatMap((root) => [...root.querySelectorAll(selector)]);

  // Whether the page shows something that it has not shown before. A clock does not.
  function hasNewContent() {
    if (!isDirty) return false;
    isDirty = false;
    for (const link of all('a[href]')) {
      if (typeof link.href === 'string' && !links.has(link.href)) links.set(link.href, link.textContent);
    }
    const text = roots().map((root) => (root.body ?? root).textContent ?? '').join('');
    const content = `${all('*').length} ${links.size} ${text.replace(/\d+/g, '').length}`;
    if (seenContents.has(content)) return false;
    seenContents.add(content);
    changedAt = now();
    waitedFor.clear();
    return true;
  }

  // Whether a person would see that there is more to come.
  function saysLoading() {
    const isInView = (each) => {
      const { top, bottom, height } = each.getBoundingClientRect();
      return height > 0 && bottom > 0 && top < window.innerHeight
        && each.checkVisibility({ opacityProperty: true, visibilityProperty: true });
    };
    if (all(SPINNERS).some(isInView)) return true;
    const saysSo = (each) => !each.firstElementChild && each.textContent.length < 40 && LOADING.test(each.textContent);
    return all('div,span,p').some((each) => saysSo(each) && !each.closest('a,button,code,pre') && isInView(each));
  }

  // Timers.

  const awaited = new Set();
  // For each kind of timer: the delays that were awaited since the last new content.
  const waitedFor = new Map();
  const intervals = new Map();
  const { toString } = Function.prototype;

  // A callback that resolves a promise has no source, so only its delay tells it from others.
  function kindOf(callback, ms) {
    const source = toString.call(callback).slice(0, 100);
    return source.includes('[native code]') ? Math.round(Math.log2(ms)) : source;
  }

  wrap(window, 'setTimeout', (set, _, [callback, delay, ...rest]) => {
    if (delay > LONGEST_TIMER_MS) return set(callback, delay, ...rest);
    const ms = Math.max(Number(delay) || 0, 10);
    const isCode = typeof callback !== 'function';
    const kind = isCode ? `${callback}` : kindOf(callback, ms);
    const id = set(() => {
      if (awaited.delete(id)) waitedFor.set(kind, (waitedFor.get(kind) ?? 0) + ms);
      if (isCode) set(callback); else callback.apply(window, rest);
    }, delay);
    if (!waitedFor.has(kind) || waitedFor.get(kind) + ms <= REPEATING_MS) awaited.add(id);
    return id;
  });
  wrap(window, 'setInterval', (set, _, args) => {
    const id = set(...args);
    if (args[1] <= LONGEST_INTERVAL_MS) intervals.set(id, Number(args[1]));
    return id;
  });
  for (const name of ['clearTimeout', 'clearInterval']) {
    wrap(window, name, (_, __, [id]) => {
      awaited.delete(id);
      intervals.delete(id);
      clearTimeout(id);
    });
  }

  // Scrolling.

  let watchesScrolling = false;
  let movedAt = 0;
  const scrolled = new WeakMap();

  wrap(EventTarget.prototype, 'addEventListener', (add, target, args) => {
    watchesScrolling ||= args[0] === 'scroll' || args[0] === 'scrollend';
    return add.apply(target ?? window, args);
  });
  wrap(IntersectionObserver.prototype, 'observe', (observe, target, args) => {
    watchesScrolling = true;
    return observe.apply(target, args);
  });

  const isScrollable = (box) => box.clientHeight > 100 && box.scrollHeight > box.clientHeight + 1
    && /auto|scroll/.test(getComputedStyle(box).overflowY);

  // Moves a box down by what it shows. A box that a script moves back is not moved for ever.
  function scrollDown(box) {
    const reached = Math.max(scrolled.get(box) ?? 0, box.scrollTop);
    const end = box.scrollHeight - box.clientHeight;
    if (reached >= end - 1) return false;
    const top = Math.min(reached + box.clientHeight * 0.9, end);
    scrolled.set(box, top);
    movedAt = now();
    box.scrollTo({ top, behavior: 'instant' });
    return true;
  }

  // What a page may not do.

  wrap(window, 'open', (_, __, [url]) => {
    if (url && URL.canParse(url, document.baseURI)) links.set(new URL(url, document.baseURI).href, '');
    return null;
  });
  for (const name of ['back', 'forward', 'go']) wrap(History.prototype, name, () => {});
  if (window === window.top) {
    window.navigation?.addEventListener('navigate', (event) => {
      if (!event.destination.url.startsWith('http')) event.preventDefault();
    });
  }
  for (const name of ['RTCPeerConnection', 'webkitRTCPeerConnection', 'WebTransport']) delete window[name];

  // Reading the page.

  function shownChildren(node) {
    if (node.localName === 'slot' && node.assignedNodes?.().length) return node.assignedNodes();
    // A form's fields hide its properties of the same name.
    return Reflect.get(Node.prototype, 'childNodes', shadowOf(node) ?? node);
  }

  // Copies what is shown into a document that runs and loads nothing. After each element of
  // `marks` comes a comment with its mark.
  function copy(node, inert, marks) {
    const own = node.localName === 'frameset'
      ? inert.createElement(node === document.body ? 'body' : 'div')
      : inert.importNode(node, node.localName === 'template');
    if (node.nodeType !== Node.ELEMENT_NODE) return own;
    for (const child of shownChildren(node)) {
      own.append(copy(child, inert, marks));
      if (marks.has(child)) own.append(inert.createComment(marks.get(child)));
    }
    return own;
  }

  // Returns a frame's content in a form that can stand in the page around it.
  function asPart(root) {
    for (const each of root.querySelectorAll('title,base,meta,link,style,script')) each.remove();
    for (const name of ['href', 'src']) {
      for (const each of root.querySelectorAll(`[${name}]`)) {
        const url = each.getAttribute(name);
        if (URL.canParse(url, document.baseURI)) each.setAttribute(name, new URL(url, document.baseURI).href);
      }
    }
    return `<div>${root.querySelector('body')?.innerHTML ?? ''}</div>`;
  }

  // Relative links must lead where they do here, though a script has changed the address.
  function addBase(root, inert) {
    const [requested, shown] = [requestedUrl, document.baseURI].map((url) => url.split('#')[0]);
    if (requested === shown) return;
    const base = root.querySelector('base[href]') ?? inert.createElement('base');
    base.setAttribute('href', shown);
    root.querySelector('head')?.prepend(base);
  }

  function addLinksThatAreGone(root, inert) {
    for (const link of all('a[href]')) links.delete(link.href);
    if (!links.size) return;
    const box = inert.createElement('nav');
    box.hidden = true;
    for (const [href, text] of links) {
      box.append(Object.assign(inert.createElement('a'), { href, textContent: text }));
    }
    root.querySelector('body')?.append(box);
  }

  function overlayText() {
    const length = document.body?.textContent.length ?? 0;
    const floats = (each) => getComputedStyle(each).position === 'fixed';
    const overlays = [...all('body > *, body > * > *').filter(floats), ...all(OVERLAYS)];
    const texts = overlays.filter((each) => each.textContent.length < length / 2).map(textOf);
    return texts.join(' ');
  }

  function textOf(element) {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    const parts = [];
    while (walker.nextNode()) parts.push(walker.currentNode.data);
    return parts.join(' ');
  }

  const methods = {
    // Waits until the frame is quiet, for `most` ms at most.
    async settle(most) {
      const began = now();
      let hasChanged = false;
      let isQuiet = false;
      let isLoading = false;
      do {
        await sleep(QUIET_MS / 2);
        hasChanged = hasNewContent() || hasChanged;
        isQuiet = document.readyState === 'complete' && !awaited.size
          && now() - Math.max(changedAt, began) >= QUIET_MS
          && now() - Math.max(changedAt, movedAt) >= Math.max(0, ...intervals.values()) + QUIET_MS;
        isLoading = isQuiet && saysLoading();
        if (isLoading && now() - changedAt < LONGEST_TIMER_MS) {
          isQuiet = false;
          await sleep(QUIET_MS * 2);
        }
      } while (!isQuiet && now() - began < most);
      const isEmpty = !links.size && !shadowRoots.size && (document.body?.innerText ?? '').trim().length < 40;
      return { hasChanged, isQuiet, isEmpty, saysLoading: isLoading };
    },

    // Scrolls on, until there is new content or nothing left. Returns whether anything moved.
    async scroll() {
      if (!(watchesScrolling || window.onscroll || document.onscroll
        || document.querySelector('[onscroll],iframe[loading=lazy]'))) return false;
      const boxes = [document.scrollingElement ?? [], all('*').filter(isScrollable)].flat();
      let steps = 0;
      while (steps < SCROLLS_AT_ONCE && boxes.filter(scrollDown).length) {
        steps += 1;
        await nextFrame();
        await nextFrame();
        if (isDirty) break;
      }
      return steps > 0;
    },

    // `frames` has each frame's element and its HTML. A result over `most` characters is cut.
    read({ frames, most }) {
      hasNewContent();
      const shown = frames.filter(([each]) => Math.min(each.clientWidth, each.clientHeight) >= SMALLEST_FRAME);
      const marks = new Map(shown.map(([each]) => [each, `frame ${Math.random()}`]));
      const inert = document.implementation.createHTMLDocument('');
      const page = document.documentElement ?? inert.documentElement;
      const isPlain = !marks.size && !all('*').some(shadowOf);
      const root = isPlain ? inert.importNode(page, true) : copy(page, inert, marks);
      for (const each of root.querySelectorAll('noscript')) each.remove();
      addLinksThatAreGone(root, inert);
      addBase(root, inert);
      let html = window === window.top ? `<!DOCTYPE html>${root.outerHTML}` : asPart(root);
      for (const [each, part] of shown) html = html.replace(`<!--${marks.get(each)}-->`, () => part);
      return [html, location.href, overlayText()].map((text) => text.slice(0, most).toWellFormed());
    },
  };
  Object.defineProperty(window, '__crawler', { value: Object.freeze(methods) });
})();
