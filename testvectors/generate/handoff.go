package main

import (
	"bytes"
	"slices"
	"strings"
)

// request makes the draft a request from agents/planner to agents/billing.
func request(d *draft) {
	delete(d.claims, nonceKey)
	d.claims[toolKey], d.claims[receiverKey] = "agents/planner", "agents/billing"
	d.Call = call{Tool: "agents/planner", Receiver: "agents/billing", Unbound: true}
}

func source(signer, tool, revision string) list { return list{kid(signer), tool, revision} }

// from names these sources, in the order of their key ids.
func from(sources ...list) func(*draft) {
	slices.SortStableFunc(sources, func(a, b list) int { return bytes.Compare(a[0].([]byte), b[0].([]byte)) })
	return claim(madeFromKey, sources)
}

func handoffVectors() []envelopeVector {
	return slices.Concat(receiverVectors(), sourceVectors(), malformedHandoffVectors())
}

func receiverVectors() []envelopeVector {
	wrong := fails("wrong-call")
	return []envelopeVector{
		vector("a request", passes(bottom), request),
		vector("a request with a label", passes(only([]string{"web"}, "alice")), request,
			labelled(list{list{"web"}, list{"alice"}})),
		vector("a request for another receiver", wrong, request, claim(receiverKey, "agents/mail")),
		vector("a request from another sender", wrong, request, claim(toolKey, "agents/mail")),
		vector("a result in place of a request", wrong, request, without(receiverKey)),
		vector("a request in place of a result", wrong, request, func(d *draft) { d.Call.Receiver = "" }),
		vector("a result with a receiver", wrong, claim(receiverKey, "agents/billing")),
	}
}

func sourceVectors() []envelopeVector {
	clean, revoked, stolen := passes(bottom), fails("revoked"), source("stolen", "web/fetch", "")
	reason := "revoked"
	if bytes.Compare(kid("stranger"), kid("stolen")) < 0 {
		reason = "unknown-key"
	}
	return []envelopeVector{
		vector("an answer with a source", clean, from(source("clean", "mail/read", "1"))),
		vector("a request with a source", clean, request, from(source("clean", "mail/read", ""))),
		vector("sources of one key sort by tool, then revision", clean,
			from(source("clean", "aa", ""), source("clean", "aa", "10"), source("clean", "aa", "9"),
				source("clean", "b", ""))),
		vector("each source's floor is joined in", passes(only([]string{"web"}, "alice", "bob")),
			from(source("web", "web/fetch", ""), source("private", "mail/read", ""))),
		vector("a source with no floor", declaredTop, from(source("floorless", "mail/read", ""))),
		vector("a source whose key has retired", clean, from(source("retiring", "web/fetch", "")), at(100)),
		vector("a source whose key is still to begin", clean, from(source("coming", "web/fetch", ""))),
		vector("a source that is a stranger", fails("unknown-key"), from(source("stranger", "web/fetch", ""))),
		vector("a source whose key is revoked", revoked, from(stolen, source("clean", "mail/read", ""))),
		vector("a source whose revision is revoked", revoked, from(source("faulty", "mail/read", "1.4.2"))),
		vector("a source with no revision, when one is revoked", revoked, from(source("faulty", "mail/read", ""))),
		vector("a source of the next revision", clean, from(source("faulty", "mail/read", "1.4.3"))),
		vector("a source that is revoked and out of scope", revoked, from(source("stolen", "shell/exec", ""))),
		vector("a source out of scope", fails("not-permitted"), from(source("web", "shell/exec", ""))),
		vector("a source that is no adapter", fails("not-permitted"), from(source("security", "shell/exec", ""))),
		vector("the first bad source gives the reason", fails(reason),
			from(stolen, source("stranger", "web/fetch", ""))),
		vector("changed content, and a revoked source", fails("content-mismatch"), from(stolen),
			holding(list{[]byte("jello")})),
		vector("a missing input, and a revoked source", fails("missing-input"), from(stolen), sanitized(nil)),
	}
}

func malformedHandoffVectors() []envelopeVector {
	bad := func(name string, key int, value any) envelopeVector {
		return vector(name, fails("malformed"), request, claim(key, value))
	}
	return []envelopeVector{
		bad("an empty receiver", receiverKey, ""),
		bad("a pattern for a receiver", receiverKey, "agents/*"),
		bad("a receiver as bytes", receiverKey, []byte("agents/billing")),
		bad("an empty list of sources", madeFromKey, list{}),
		bad("a repeated source", madeFromKey, list{source("clean", "a", ""), source("clean", "a", "")}),
		bad("sources sorted by encoding", madeFromKey, list{source("clean", "b", ""), source("clean", "aa", "")}),
		bad("sources with unsorted key ids",
			madeFromKey, list{list{count(1, 32), "a", ""}, list{count(0, 32), "b", ""}}),
		bad("a source with a short key id", madeFromKey, list{list{kid("clean")[:31], "a", ""}}),
		bad("a source with no tool", madeFromKey, list{source("clean", "", "")}),
		bad("a source of two", madeFromKey, list{list{kid("clean"), "a"}}),
		bad("a source with a null revision", madeFromKey, list{list{kid("clean"), "a", nil}}),
		bad("a source with a revision of 257 bytes", madeFromKey, list{source("clean", "a", strings.Repeat("1", 257))}),
	}
}
