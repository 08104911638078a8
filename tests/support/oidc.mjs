// npm's oidc-provider on loopback. oidc.py sends it a line of settings whenever they change, and it answers with its issuer.
import { createServer } from "node:http";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";
import MemoryAdapter from "oidc-provider/lib/adapters/memory_adapter.js";

const LOGIN = `<!doctype html><title>Test provider</title><form method="post">
<label>Account <input name="account" autofocus></label> <button>Sign in</button></form>`;

// What this stores outlasts a change of settings.
class Adapter extends MemoryAdapter {}

function configure({ accounts, audience, clients, dynamic, keys, opaque, scopes, userinfo_only }) {
  const claims = (id) => ({ email: `${id}@example.com`, groups: accounts[id] ?? undefined });
  const hour = 3600;
  return new Provider(issuer, {
    adapter: Adapter,
    clients,
    jwks: { keys },
    cookies: { keys: ["only for tests"] },
    scopes: ["openid", "offline_access", ...scopes],
    claims: { openid: ["sub", "email", "groups"], profile: [], email: ["email"] },
    conformIdTokenClaims: false,
    ttl: {
      AccessToken: hour,
      Grant: hour,
      IdToken: hour,
      Interaction: hour,
      RefreshToken: hour,
      Session: hour,
    },
    findAccount: (_, id) => ({
      accountId: id,
      claims: (use) => ({ sub: id, ...(userinfo_only && use === "id_token" ? {} : claims(id)) }),
    }),
    extraTokenClaims: (_, token) => claims(token.accountId),
    renderError: (context, error) => void (context.body = error),
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: dynamic },
      resourceIndicators: {
        useGrantedResource: () => true,
        getResourceServerInfo: (_, resource) => ({
          scope: ["openid", ...scopes].join(" "),
          audience: audience ?? resource,
          accessTokenFormat: opaque ? "opaque" : "jwt",
        }),
      },
    },
    // As in a company, nobody is asked to consent.
    async loadExistingGrant({ oidc }) {
      const grant = new oidc.provider.Grant({
        clientId: oidc.client.clientId,
        accountId: oidc.session.accountId,
      });
      grant.addOIDCScope(oidc.params.scope);
      if (oidc.params.resource) grant.addResourceScope(oidc.params.resource, oidc.params.scope);
      await grant.save();
      return grant;
    },
  });
}

async function interact(request, response) {
  const { prompt } = await provider.interactionDetails(request, response);
  if (prompt.name !== "login") return provider.interactionFinished(request, response, { consent: {} });
  if (request.method === "GET") return response.writeHead(200, { "content-type": "text/html" }).end(LOGIN);
  const accountId = new URLSearchParams(await text(request)).get("account");
  const result = Object.hasOwn(settings.accounts, accountId)
    ? { login: { accountId } }
    : { error: "access_denied" };
  return provider.interactionFinished(request, response, result);
}

async function hideIssuer(context, next) {
  await next();
  delete context.body?.authorization_response_iss_parameter_supported;
  const location = context.response.get("location");
  if (location) context.set("location", location.replace(/&iss=[^&]*/, ""));
}

let settings, provider, handle;
const server = createServer((request, response) => {
  const url = new URL(request.url, issuer);
  if (settings.down) return request.socket.destroy();
  if (url.pathname.startsWith("/interaction/")) {
    return interact(request, response).catch((error) => response.writeHead(400).end(String(error)));
  }
  // This provider refuses a request for no scope, where others have a default.
  if (url.pathname === "/auth" && !url.searchParams.get("scope")) {
    url.searchParams.set("scope", "openid");
    request.url = url.pathname + url.search;
  }
  handle(request, response);
});
await once(server.listen(0, "127.0.0.1"), "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

for await (const line of createInterface({ input: process.stdin })) {
  settings = JSON.parse(line);
  provider = configure(settings);
  provider.on("server_error", (_, error) => console.error(error));
  if (!settings.rfc9207) provider.use(hideIssuer);
  handle = provider.callback();
  process.stdout.write(`${issuer}\n`);
}
process.exit();
