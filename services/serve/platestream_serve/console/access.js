// The page for tokens and the audit log.
import { call, get } from "./api.js";
import { button, choice, field, fill, form, h, paged, table, tag, time, title } from "./parts.js";

export async function access() {
  const [tokens, secret] = [h("div.scroll"), h("code")];
  const refresh = async () => {
    const revoke = (token) => button("Revoke", () => call("DELETE", `tokens/${token.id}`).then(refresh), "bad");
    const rows = (await get("tokens")).map((token) => [token.name, tag(token.role), time(token.created), revoke(token)]);
    fill(tokens, table(["Name", "Role", "Created", ""], rows));
  };
  const create = async (json) => {
    fill(secret, (await call("POST", "tokens", { json })).token);
    await refresh();
  };
  await refresh();
  const roles = [["read", "Read only"], ["upload", "Upload only"]];
  const inWords = (detail) => Object.entries(detail).map((pair) => pair.join(": ")).join(", ");
  return [
    title("Access", "A new token is shown once, and only its hash is kept."),
    h("div.card", h("h2", "Tokens"), tokens, form("Create", create, field("Name", "name", { required: true }), choice("Role", "role", roles)), secret),
    h("div.card", h("h2", "Audit log"), await paged("audit", {}, ["Time", "Who", "Did", "Plate", "Detail"],
      (line) => [time(line.time), line.who, line.action, line.plate, inWords(line.detail)])),
  ];
}
