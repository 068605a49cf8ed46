// Plays the approvers of TestApproversInChromium, by keyboard. LABELSEAL_SCREENSHOTS names a folder for pictures.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { chromium } from "playwright-core";
import { startIssuer } from "./issuer.js";

const { browserPath, ids, markup, flags, secretFile, fileKey, vaultKey } = JSON.parse(process.argv[2]);
const services = [],
  complaints = [];
process.on("exit", () => {
  for (const service of services) service.kill();
});

async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  return [server, `http://127.0.0.1:${server.address().port}`];
}

async function serve(...more) {
  const service = spawn("envelope-tool", ["review", "serve", ...flags, ...more], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  services.push(service);
  for await (const line of createInterface(service.stdout)) return line.replace("Open ", "");
  throw new Error("review serve did not start");
}

const browser = await chromium.launch({
  executablePath: browserPath,
  args: [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ],
});

async function newPage() {
  const context = await browser.newContext({ viewport: { width: 1040, height: 640 }, locale: "en-GB" });
  context.setDefaultTimeout(45_000);
  const page = await context.newPage();
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (line) => /Content Security Policy|Trusted/.test(line.text()) && complaints.push(line.text()));
  return page;
}

async function see(page, heading, picture) {
  await page
    .getByRole("heading", { level: 1, name: heading, exact: true })
    .waitFor()
    .catch(async () => assert.fail(`wanted "${heading}", and got: ${await page.locator("body").innerText()}`));
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${heading} is too wide`);
  const folder = process.env.LABELSEAL_SCREENSHOTS;
  if (folder && picture) await page.screenshot({ path: `${folder}/${picture}.png`, fullPage: true });
}

async function tabTo(page, selector) {
  const target = page.locator(selector);
  for (let tabs = 0; !(await target.evaluate((element) => element === document.activeElement)); tabs++) {
    assert.ok(tabs < 20, `the keyboard does not reach ${selector}`);
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");
}

async function signIn(page, name) {
  await tabTo(page, "a:text-is('Sign in')");
  await page.locator("input[name=name]").fill(name);
  await page.keyboard.press("Enter");
}

const [receiver, webhook] = await listen(async (request, response) => {
  const { data } = await json(request);
  response.end();
  receiver.emit(data.id, data.url);
});
const told = once(receiver, ids.fair, { signal: AbortSignal.timeout(120_000) });

const [probe, origin] = await listen();
await once(probe.close(), "close");
const issuer = await startIssuer(`${origin}/auth/back`, readFileSync(secretFile, "utf8").trim());
await serve(
  "--listen",
  new URL(origin).port,
  "--key",
  fileKey,
  "--approver",
  "group:managers",
  "--oidc-issuer",
  issuer,
  "--oidc-audience",
  "approvals",
  "--oidc-groups-claim",
  "groups",
  "--oidc-scope",
  "groups",
  "--oidc-client-id",
  "page",
  "--oidc-client-secret-file",
  secretFile,
  "--webhook",
  webhook,
  "--webhook-secret-file",
  secretFile,
);

// A customer can sign in, and sees nothing.
let page = await newPage();
await page.goto(origin);
await see(page, "Sign in to review", "sign-in");
await signIn(page, "bob");
await see(page, "Nothing waits for you", "customer");
assert.match(await page.locator("main").innerText(), /not an approver/);
await page.goto(`${origin}/#${ids.planted}`);
await see(page, "You cannot answer this");
await tabTo(page, "button:text-is('Sign out')");
await see(page, "Signed out");

// A manager follows a webhook's link, and reads the evidence.
page = await newPage();
await page.goto((await told)[0]);
await signIn(page, "maria");
await see(page, "A call to pay/refund", "review");
assert.match(await page.locator("main").innerText(), /For alice.*had read a result of desk\/ticket/s);
assert.equal(await page.locator(".unseen").count(), 0, "a mail's line ends raise an alarm");
for (const side of ["What would be sent", "What the agent had read"]) {
  const marked = await page.locator(`section:has(h2:text-is('${side}')) .text mark`).allInnerTexts();
  assert.match(marked.join(), /ORD-20417/);
}

// Another port is the same site to a cookie, so this page's requests bear the manager's.
const review = `${origin}/v1/reviews/${ids.fair}`;
const { digest } = await page.evaluate((url) => fetch(url).then((response) => response.json()), review);
const heard = [];
const [, elsewhere] = await listen((request, response) => {
  heard.push(request.headers);
  response.setHeader("Content-Type", "text/html");
  response.end(request.url === "/frame" ? `<iframe src="${origin}"></iframe>` : "");
});
const other = await page.context().newPage();
await other.goto(`${elsewhere}/frame`);
assert.ok(!other.frames().some((frame) => frame.url().startsWith(origin)), "the page can be framed");
for (const [verb, body] of [
  ["approve", { digest }],
  ["reject", {}],
]) {
  await other.evaluate(
    ([url, body]) => fetch(url, { method: "POST", mode: "no-cors", credentials: "include", body }).catch(() => {}),
    [`${review}/${verb}`, JSON.stringify(body)],
  );
}
await other.close();
assert.equal((await page.evaluate((url) => fetch(url).then((response) => response.json()), review)).state, "waiting");

await tabTo(page, "button:text-is('Approve')");
await see(page, "Approved", "approved");

// On a phone, in the dark, they reject the call that a ticket has planted.
await page.setViewportSize({ width: 360, height: 700 });
await page.emulateMedia({ colorScheme: "dark" });
await tabTo(page, "a:text-is('See what else waits')");
await see(page, "2 waiting", "phone-list");
assert.match(await page.locator("main").innerText(), /One more waits/);
await tabTo(page, `a[href='#${ids.planted}']`);
await see(page, "A call to pay/refund", "phone-review");
const text = await page.locator("main").innerText();
for (const wanted of [markup, "U+202E", "U+200B", "9007199254740993", "mixes alphabets", `${"x".repeat(200)}END`]) {
  assert.ok(text.includes(wanted), `the page lacks ${wanted}: ${text}`);
}
assert.doesNotMatch(text, /[\u202e\u200b]/);
assert.equal(await page.locator("main :is(img, script, b)").count(), 0);
await tabTo(page, "button:text-is('Reject')");
await see(page, "Rejected");
await page.reload();
await see(page, "Already rejected", "phone-answered");

// With no issuer, the link works once, and no other port learns anything. This service's key is in Vault.
const link = await serve("--listen", "0", "--key", vaultKey);
page = await newPage();
await page.goto(link);
await see(page, "2 waiting", "list");
const late = await newPage();
await late.goto(link);
await see(late, "This page needs its link", "spent-link");
await page.goto(elsewhere);
assert.equal(heard.at(-1).cookie, undefined);
await page.goto(`${new URL(link).origin}/#${ids.held}`);
await see(page, "A result of desk/scan", "result");
assert.match(await page.locator("main").innerText(), /ignore\s*U\+200B.*again.*200000 characters/s);
assert.ok(await page.evaluate(() => document.documentElement.scrollHeight < 2000), "an image fills the page");
await tabTo(page, "button:text-is('Reject')");
await see(page, "Rejected");
await page.goto(`${new URL(link).origin}/#${ids.local}`);
await see(page, "A call to pay/refund");
await tabTo(page, "button:text-is('Approve')");
await tabTo(page, "a:text-is('See what else waits')");
await see(page, "Nothing waits for you", "empty");

await Promise.all(services.map((service) => service.kill() && once(service, "exit")));
await see(page, "Something went wrong", "error");
assert.deepEqual(complaints, []);
await browser.close();
process.exit(0);
