// An MCP server and its authorization server, both on the official TypeScript SDK. The SDK's token endpoint
// lacks client credentials and token exchange, so those are added behind its client authentication.
// The argument is the issuer of the tokens that can be exchanged.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { InvalidGrantError, InvalidTokenError } from "@modelcontextprotocol/sdk/server/auth/errors.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import { authenticateClient } from "@modelcontextprotocol/sdk/server/auth/middleware/clientAuth.js";
import { getOAuthProtectedResourceMetadataUrl, mcpAuthRouter } from "@modelcontextprotocol/sdk/server/auth/router.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import express from "express";
import { createRemoteJWKSet, jwtVerify } from "jose";

const app = express();
const listener = app.listen(0, "127.0.0.1");
await once(listener, "listening");
const issuerUrl = new URL(`http://127.0.0.1:${listener.address().port}`);
const resource = new URL("/mcp", issuerUrl);

// A test reads and changes this at /test. Faults lists what a client must never do.
const state = { life: 3600, scopes: ["profile"], secrets: [], faults: [], refreshes: 0, revoked: 0 };
const codes = new Map(),
  accessTokens = new Map(),
  refreshTokens = new Map(),
  sessions = new Map();
const clients = new Map([
  [
    "gateway",
    {
      client_id: "gateway",
      client_secret: "made-up-client-secret",
      redirect_uris: ["http://127.0.0.1/callback"],
    },
  ],
]);

function keep(table, value) {
  const secret = randomUUID();
  state.secrets.push(secret);
  table.set(secret, value);
  return secret;
}

function issue({ user, scopes }, target, refreshable) {
  return {
    access_token: keep(accessTokens, {
      scopes,
      resource: target,
      expiresAt: Date.now() / 1000 + state.life,
      extra: { user },
    }),
    refresh_token: refreshable ? keep(refreshTokens, { user, scopes }) : undefined,
    token_type: "bearer",
    expires_in: state.life,
  };
}

const provider = {
  clientsStore: {
    getClient: (id) => clients.get(id),
    registerClient: (client) => clients.set(client.client_id, client) && client,
  },
  // The browser's cookie is the name of its user.
  async authorize(_, params, response) {
    const code = keep(codes, { ...params, user: response.req.headers.cookie });
    response.redirect(`${params.redirectUri}?${new URLSearchParams({ code, state: params.state, iss: issuerUrl })}`);
  },
  challengeForAuthorizationCode: async (_, code) => codes.get(code)?.codeChallenge,
  async exchangeAuthorizationCode(_, code, __, redirectUri, target) {
    const grant = codes.get(code);
    if (!codes.delete(code) || redirectUri !== grant.redirectUri || `${target}` !== `${grant.resource}`) {
      throw new InvalidGrantError(code);
    }
    return issue(grant, target, true);
  },
  async exchangeRefreshToken(_, token, __, target) {
    const grant = refreshTokens.get(token);
    if (grant?.used) state.faults.push("a refresh token was used twice");
    if (!grant || grant.used) throw new InvalidGrantError(token);
    grant.used = true;
    state.refreshes++;
    await setTimeout(200); // long enough for a second gateway to try the same token
    return issue(grant, target, true);
  },
  async verifyAccessToken(token) {
    if (!state.secrets.includes(token)) state.faults.push("the server got a token that is not for it");
    if (!accessTokens.has(token)) throw new InvalidTokenError("unknown");
    return accessTokens.get(token);
  },
  async revokeToken(_, { token }) {
    state.revoked += accessTokens.delete(token) + refreshTokens.delete(token);
  },
};

const callersKeys = createRemoteJWKSet(new URL("/keys", process.argv[2]));
app.post("/token", express.urlencoded(), authenticateClient(provider), async ({ body }, response, next) => {
  const grant = { user: "the gateway", scopes: body.scope?.split(" ") ?? [] };
  if (body.grant_type === "urn:ietf:params:oauth:grant-type:token-exchange") {
    grant.user = await jwtVerify(body.subject_token, callersKeys).then(
      ({ payload }) => payload.sub,
      () => "nobody",
    );
  } else if (body.grant_type !== "client_credentials") {
    return next();
  }
  if (grant.user === "nobody") {
    return response.status(400).json({ error: "invalid_grant", error_description: JSON.stringify(body) });
  }
  response.json(issue(grant, new URL(body.resource), false));
});
const unlimited = { rateLimit: false };
app.use(
  mcpAuthRouter({
    provider,
    issuerUrl,
    resourceServerUrl: resource,
    scopesSupported: ["profile"],
    tokenOptions: unlimited,
    authorizationOptions: unlimited,
    clientRegistrationOptions: unlimited,
  }),
);

app.post("/test", express.json(), ({ body }, response) => {
  if (body.forget) accessTokens.clear();
  response.json(Object.assign(state, body));
});

// A session counts its calls, and does not care whose token they bear.
async function startSession(user) {
  const server = new McpServer({ name: "crm", version: "1" });
  let calls = 0;
  server.registerTool("profile", {}, ({ authInfo }) => ({
    content: [{ type: "text", text: `profile of ${authInfo.extra.user}, call ${++calls}` }],
  }));
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => sessions.set(id, { transport, user }),
  });
  await server.connect(transport);
  return { transport, user };
}

const guard = (request, response, next) =>
  requireBearerAuth({
    verifier: provider,
    requiredScopes: state.scopes,
    expectedResource: resource,
    resourceMetadataUrl: getOAuthProtectedResourceMetadataUrl(resource),
  })(request, response, next);
app.all("/mcp", guard, async (request, response) => {
  const { user } = request.auth.extra;
  const session = sessions.get(request.headers["mcp-session-id"]) ?? (await startSession(user));
  if (session.user !== user) state.faults.push(`${user} used the session of ${session.user}`);
  if (request.headers.cookie) state.faults.push("a cookie came back");
  await session.transport.handleRequest(request, response.cookie("user", user));
});
console.error(`listening at ${resource}`);
