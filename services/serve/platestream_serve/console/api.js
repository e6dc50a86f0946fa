// Calls to the server. Addresses are relative, so the console also works below a proxy's prefix.

export const session = { role: null };

export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  return `v1/${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

export async function call(method, path, { query, json, body, headers = {} } = {}) {
  if (json) [body, headers["Content-Type"]] = [JSON.stringify(json), "application/json"];
  const reply = await fetch(address(path, query), { method, body, headers });
  if (reply.status === 401 && session.role) location.reload();
  const answer = await reply.json().catch(() => ({ detail: reply.statusText }));
  if (reply.ok) return answer;
  const { detail } = answer;
  const inWords = (problem) => `${problem.loc.at(-1)}: ${problem.msg.replace("Value error, ", "")}`;
  throw new Error(Array.isArray(detail) ? detail.map(inWords).join("; ") : detail);
}

export const get = (path, query) => call("GET", path, { query });
