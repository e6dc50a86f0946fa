// The login, the menu, and which page an address shows.
import { call, get, session } from "./api.js";
import { access } from "./access.js";
import { live, pass, search, visits } from "./history.js";
import { list, lists } from "./lists.js";
import { field, fill, form, h, say, title } from "./parts.js";
import { read } from "./read.js";
import { cameras, pipeline, tree } from "./system.js";

const PAGES = { live, search, visits, lists, read, cameras, pipeline, tree, access, pass, list };
const MENUS = {
  admin: ["live", "search", "visits", "lists", "read", "cameras", "pipeline", "tree", "access"],
  read: ["live", "search", "visits", "lists", "cameras", "pipeline", "tree"],
  upload: ["read"],
};
const [main, nav] = ["main", "nav"].map((name) => document.querySelector(name));
let current = new AbortController();

async function show() {
  current.abort();
  const { signal: left } = (current = new AbortController());
  const [path, query] = location.hash.slice(1).split("?");
  const [asked, id] = path.split("/");
  const name = Object.hasOwn(PAGES, asked) ? asked : MENUS[session.role][0];
  const link = (page) =>
    h("a", { href: `#${page}`, "aria-current": page === name && "page" }, page[0].toUpperCase() + page.slice(1));
  const logOut = () => call("DELETE", "session").then(() => location.reload());
  fill(nav, MENUS[session.role].map(link), h("a", { href: location.hash || "#", onclick: logOut }, "Log out"));
  const context = { id: encodeURIComponent(id), query: Object.fromEntries(new URLSearchParams(query)), left };
  const page = await PAGES[name](context).catch((error) => title("This page cannot be shown", error.message));
  if (!left.aborted) fill(main, page);
}

async function enter() {
  Object.assign(session, await get("session"));
  addEventListener("hashchange", show);
  await show();
}

function askForToken() {
  const logIn = ({ token }) => call("POST", "session", { headers: { Authorization: `Bearer ${token.trim()}` } }).then(enter);
  const input = field("Token", "token", { type: "password", required: true, autocomplete: "current-password" });
  const hint = "The admin token is PLATESTREAM_TOKEN, or else in the file “token” in the data folder.";
  fill(main, h("div.card.login", title("Log in", hint), form("Log in", logIn, input)));
}

addEventListener("unhandledrejection", ({ reason }) => say(reason.message));
enter().catch(askForToken);
