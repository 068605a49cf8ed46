// A real OpenID provider on loopback. Whoever types a name is that person, and maria is a manager.
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

export async function startIssuer(redirectURI, secret) {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://localhost:${server.address().port}`; // another site than 127.0.0.1, as in real use
  const provider = new Provider(url, {
    clients: [{ client_id: "page", client_secret: secret, redirect_uris: [redirectURI] }],
    claims: { openid: ["sub"], groups: ["groups"] },
    conformIdTokenClaims: false,
    cookies: { keys: [secret] },
    pkce: { required: () => true },
    features: { devInteractions: { enabled: false } }, // their page loads a font from outside
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, groups: sub === "maria" ? ["managers"] : [] }) }),
  });
  const protocol = provider.callback();
  server.on("request", async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, url);
    if (!pathname.startsWith("/interaction/")) return protocol(request, response);
    const accountId = searchParams.get("name");
    if (!accountId) return response.setHeader("Content-Type", "text/html").end("<form><input name=name></form>");
    const grant = new provider.Grant({ accountId, clientId: "page" });
    grant.addOIDCScope("openid groups");
    const consent = { grantId: await grant.save() };
    await provider.interactionFinished(request, response, { login: { accountId }, consent });
  });
  return url;
}
