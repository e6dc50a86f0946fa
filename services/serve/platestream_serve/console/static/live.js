// Keeps the parts marked data-live as the server would render them now.
// It asks again and again rather than listening: nothing is missed while it is away, and no tab
// holds on to one of the six connections that a browser allows.
const PATIENCE_MS = 5000;
const BANNER_MS = 3000;
const GOOD_NEWS_MS = 15000;
const COST_FACTOR = 10;
const address = document.body.dataset.address;
const pageMs = 1000 * document.body.dataset.refreshSeconds;
const offline = document.getElementById("offline");
const errorPage = document.getElementById("error");
const title = document.title.replace("⚠ ", "");
const hasLiveParts = Boolean(document.querySelector("main [data-live], [data-retry]"));
let pageDue = Date.now() + pageMs;
let lastContact = new Date();

// Not `node.id`: in a form, that may be a field.
const keyOf = (node) => node.getAttribute?.("id") ?? null;
const fits = (old, fresh) => old.nodeName === fresh.nodeName && keyOf(old) === keyOf(fresh);

function isBeingTypedIn(node) {
  const field = document.activeElement;
  return node.contains(field) && field.type === "text" && field.value !== field.defaultValue;
}

function copyAttributes(old, fresh) {
  const ours = ["open", "aria-busy"];
  // A picture that is still loading would never show if it were replaced each time.
  if (old.nodeName === "IMG" && !old.complete && old.currentSrc) ours.push("src");
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (ours.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

// Changes only what differs, so that focus, typed text and the scroll position stay.
function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  copyAttributes(old, fresh);
  const left = [...old.childNodes];
  const drop = (node) => isBeingTypedIn(node) || node.remove();
  for (const child of [...fresh.childNodes]) {
    const isText = child.nodeType !== Node.ELEMENT_NODE;
    const at = isText ? (left[0] && fits(left[0], child) ? 0 : -1) : left.findIndex((node) => fits(node, child));
    if (at < 0) {
      old.insertBefore(child, left[0] ?? null);
    } else {
      left.splice(0, at).forEach(drop);
      update(left.shift(), child);
    }
  }
  left.forEach(drop);
}

function sound() {
  if (!navigator.userActivation?.hasBeenActive) return; // browsers allow no sound before that
  const audio = new AudioContext();
  const tone = new OscillatorNode(audio, { frequency: 880 });
  tone.connect(new GainNode(audio, { gain: 0.2 })).connect(audio.destination);
  tone.onended = () => audio.close();
  tone.start();
  tone.stop(audio.currentTime + 0.4);
}

function show(page) {
  const alarms = [...page.querySelectorAll(".alarm[id^=alarm-]")];
  const isNew = alarms.some((alarm) => !document.getElementById(alarm.id));
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const old = document.getElementById(fresh.id);
    if (old) update(old, fresh);
  }
  document.title = page.title.startsWith("⚠") ? `⚠ ${title}` : title;
  if (isNew) sound();
}

function setOffline(cause) {
  offline.hidden = !cause;
  document.body.classList.toggle("stale", Boolean(cause));
  if (!cause) return void (lastContact = new Date());
  const words = `${cause} This page shows how things were at ${lastContact.toLocaleTimeString()}.`;
  if (offline.textContent !== words) offline.textContent = words;
  document.title = `⚠ ${title}`;
}

async function refresh() {
  const started = Date.now();
  const wholePage = hasLiveParts && !document.hidden && started >= pageDue;
  const reply = await fetch(wholePage ? address : `/status?${new URLSearchParams({ page: address })}`, {
    headers: { "X-Refresh": "1" },
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (reply.status >= 500) return setOffline(page.getElementById("cause")?.textContent ?? "The server has failed.");
  // Signed out, no longer allowed, erased, or working again after an error.
  const hasChanged = reply.redirected || (wholePage && Boolean(page.getElementById("error")) !== Boolean(errorPage));
  if (hasChanged) return location.reload();
  // A costly search is repeated more rarely. The guard's screen keeps its pace.
  const pause = pageMs < BANNER_MS ? 0 : Math.max(pageMs, COST_FACTOR * (Date.now() - started));
  if (wholePage) pageDue = started + pause;
  setOffline(null);
  show(page);
}

// On the guard's screen, news of the last vehicle would soon pass for news of the next.
if (pageMs < BANNER_MS) setTimeout(() => document.querySelector("#notice.good")?.remove(), GOOD_NEWS_MS);

while (true) {
  await new Promise((resolve) => setTimeout(resolve, Math.min(pageMs, BANNER_MS)));
  await refresh().catch(() => setOffline("There is no contact with the server."));
}
