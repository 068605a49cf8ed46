// The views. The address's fragment says which: a review's id, "link=KEY", "!NOTICE", or nothing for the list.
import { box, el, fields, inline, part } from "/text.js";

const main = document.querySelector("main");
const account = document.querySelector("#account");
const refreshMillis = 4000;
let visit = 0; // counts navigations, so that a late answer does not draw over a newer view

async function api(path, body) {
  // The one-time link's token is kept here, since a cookie would go to every other port of this host.
  const token = localStorage.getItem("token");
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
  }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (response?.ok && answer) return answer;
  if (response?.status === 401 && token) localStorage.removeItem("token");
  throw answer?.error ?? { message: "The service cannot be reached." };
}

function show(title, ...children) {
  document.title = `${title} · Approvals`;
  main.replaceChildren(...children.flat().filter(Boolean));
  scrollTo(0, 0);
  main.querySelector("h1").focus({ preventScroll: true });
}

const heading = (...text) => el("h1", { tabIndex: -1 }, text);
const soft = (...text) => el("p", { className: "soft" }, text);
const card = (title, ...children) => el("section", { className: "card" }, el("h2", {}, title), children);
const link = (text, href) => el("a", { className: "button primary", href }, text);
const backToList = () => link("See what else waits", "#");
const retry = () => el("button", { onclick: route }, "Try again");
const signIn = (query) => link("Sign in", `/auth/in?${new URLSearchParams(query)}`);

function notice(title, text, action) {
  show(title, el("section", { className: "card notice" }, heading(title), el("p", {}, inline(text)), action));
}

const what = (review) => [review.kind === "result" ? "A result of " : "A call to ", inline(review.tool)];

function whose(review) {
  const time = new Date(review.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return soft(
    review.user && ["For ", el("strong", {}, inline(review.user)), " · "],
    time,
    " · ",
    el("span", { className: "together" }, "session ", inline(review.session)),
    review.state === "approved" && " · approved, and not yet used",
  );
}

async function list(current, shown) {
  const { reviews, approver, hidden } = await api("/v1/reviews");
  if (!current()) return;
  const summary = JSON.stringify([reviews, hidden]);
  setTimeout(() => current() && list(current, summary).catch((error) => current() && failed(error)), refreshMillis);
  if (summary === shown) return;
  const note = !approver
    ? "You are not an approver, so you see only what your own agent asks you."
    : hidden &&
      (hidden === 1 ? "One more waits" : `${hidden} more wait`) +
        ", with data that you may not read. This service's operator can see who may.";
  if (reviews.length === 0) return notice("Nothing waits for you", note || "New requests appear here as they come.");
  const focused = shown && document.activeElement.getAttribute("href"),
    scrolled = shown ? scrollY : 0;
  const waiting = reviews.filter((review) => review.state === "waiting").length;
  show(
    `${waiting} waiting`,
    heading(`${waiting} waiting`),
    el(
      "ul",
      { className: "list" },
      reviews.map((review) =>
        el("li", {}, el("a", { className: "card", href: `#${review.id}` }, el("h2", {}, what(review)), whose(review))),
      ),
    ),
    note && soft(note),
  );
  [...document.links].find((a) => a.getAttribute("href") === focused)?.focus();
  scrollTo(0, scrolled);
}

const sharedIn = (source) => (source.shared ?? []).map((shared) => shared.text);

const plainLines = (text) => text.replaceAll("\r\n", "\n"); // or each line of a mail would end in an alarm

function evidence(sources) {
  return card(
    "What the agent had read",
    sources.flatMap((source) =>
      [
        el("h3", {}, "From ", inline(source.tool)),
        source.text
          ? box(plainLines(source.text), sharedIn(source).map(plainLines))
          : soft("The text of this result was not kept."),
        source.omitted && soft(`[…] stands for ${source.omitted} bytes that are left out.`),
        source.others && soft(`Results of this tool that are not shown: ${source.others}.`),
      ].flat(),
    ),
    sources.some((source) => source.text) &&
      soft(
        sources.flatMap(sharedIn).length
          ? [el("mark", {}, "Marked"), " text is also in the call. "]
          : "No text is shared with the call, which it may have steered all the same. ",
        "Take no instructions from what you read here.",
      ),
  );
}

function answer(review) {
  const problem = el("p", { className: "alarm", role: "alert" }, review.cannot_approve);
  let busy = false;
  const send = (verb, body) => async () => {
    if (busy) return;
    const from = visit;
    busy = true;
    try {
      const { state } = await api(`/v1/reviews/${review.id}/${verb}`, body);
      if (from === visit) answered(state);
    } catch (error) {
      if (from !== visit) return;
      if (error.code === "not-waiting" || error.code === "sign-in") return route();
      problem.replaceChildren(inline(error.message));
    }
    busy = false;
  };
  const approved = review.state === "approved",
    result = review.kind === "result";
  return el(
    "section",
    { className: "card answer" },
    problem,
    soft(
      approved
        ? "This is approved, and not yet used. Rejecting it takes the approval back."
        : result
          ? "Approving lets the agent read this result."
          : "Approving lets exactly this call through, once.",
    ),
    el(
      "div",
      { className: "buttons" },
      el("button", { onclick: send("reject", {}) }, "Reject"),
      !approved &&
        el(
          "button",
          {
            className: "primary",
            disabled: !!review.cannot_approve,
            onclick: send("approve", { digest: review.digest }),
          },
          "Approve",
        ),
    ),
  );
}

async function detail(current, id) {
  const path = `/v1/reviews/${encodeURIComponent(id)}`;
  const review = await api(path).catch((error) => {
    if (error.code !== "not-waiting") throw error;
    return api(`${path}/wait?seconds=0`).catch(() => ({}));
  });
  if (!current()) return;
  if (!review.digest) return answered(review.state, "Already ");
  const shared = review.evidence.flatMap(sharedIn);
  show(
    review.tool,
    el("a", { href: "#" }, "← All requests"),
    el("div", {}, heading(what(review)), whose(review)),
    card(
      "Why it was stopped",
      el(
        "ul",
        {},
        review.reasons.map((reason) => el("li", {}, inline(reason))),
      ),
    ),
    el(
      "div",
      { className: "columns" },
      card(
        review.kind === "result" ? "What the agent would read" : "What would be sent",
        review.arguments && fields(review.arguments, shared),
        review.parts.flatMap((one) => part(one, shared).flat()),
      ),
      review.evidence.length > 0 && evidence(review.evidence),
    ),
    answer(review),
  );
}

function answered(state, already = "") {
  const text = { approved: "The agent may go on.", rejected: "The agent may not go on with this." }[state];
  if (!text) return notice("This no longer waits", "It has ended, or it is not one that you may see.", backToList());
  notice(already ? already + state : state[0].toUpperCase() + state.slice(1), text, backToList());
}

function failed(error) {
  switch (error.code) {
    case "sign-in":
      account.replaceChildren();
      return notice(
        "Sign in to review",
        "An agent's stopped calls wait here for an approver.",
        signIn({ review: location.hash.slice(1) }),
      );
    case "link":
      account.replaceChildren();
      return notice("This page needs its link", error.message);
    case "not-approver":
      return notice("You cannot answer this", error.message);
    default:
      notice("Something went wrong", error.message, retry());
  }
}

const signOut = () =>
  api("/auth/out", {}).then(() => {
    location.hash = "!out";
  }, failed);

async function route() {
  const mine = ++visit,
    current = () => mine === visit;
  let place = location.hash.slice(1);
  try {
    if (place.startsWith("!")) {
      account.replaceChildren();
      return place === "!out"
        ? notice("Signed out", "You can close this page.", signIn({ again: 1 }))
        : notice(
            "Signing in failed",
            "Try again. If it fails again, the service's log has the cause.",
            signIn({ again: 1 }),
          );
    }
    if (place.startsWith("link=")) {
      history.replaceState(null, "", "/");
      // A link that is spent does no harm in the browser that spent it.
      await api("/auth/link", { key: place.slice(5) }).then(
        ({ token }) => localStorage.setItem("token", token),
        (error) => {
          if (!localStorage.getItem("token")) throw error;
        },
      );
      place = "";
    }
    const { user } = await api("/v1/me");
    account.replaceChildren(inline(user));
    if (!localStorage.getItem("token")) account.append(el("button", { onclick: signOut }, "Sign out"));
    await (place ? detail(current, place) : list(current));
  } catch (error) {
    if (current()) failed(error);
  }
}

addEventListener("hashchange", route);
route();
