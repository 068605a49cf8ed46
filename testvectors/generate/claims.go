package main

import "slices"

// Claim keys of declarations and approvals.
const (
	notBeforeKey, pinKey = 5, -65543

	adapterKey, removesKey, addsKey, sinksKey, lastingKey, unlabeledKey = -65544, -65545, -65546, -65547, -65548, -65549
	denialKey, sessionKey, reasonKey, argumentsKey, sourcesKey          = -65550, -65551, -65552, -65553, -65554
)

type claimVector struct {
	Name       string   `json:"name"`
	Now        int64    `json:"now"`
	Sink       string   `json:"sink,omitempty"`
	Input      any      `json:"input,omitempty"`
	Claim      hexBytes `json:"claim"`
	Diagnostic string   `json:"diagnostic,omitempty"`
	Expect     object   `json:"expect"`
}

func (v claimVector) at(sink string) claimVector { v.Sink = sink; return v }
func (v claimVector) of(input any) claimVector   { v.Input = input; return v }

func refusal(reason string) object { return object{"reason": reason} }

// claimMaker builds a vector from a claim that holds, and the changes that envelopes use.
type claimMaker func(name string, expect object, changes ...func(*draft)) claimVector

func (v claimVector) build(signed sign1, changes []func(*draft)) claimVector {
	d := draft{sign1: signed, envelopeVector: envelopeVector{Now: issued}}
	for _, change := range changes {
		change(&d)
	}
	v.Now = d.Now
	v.Claim, v.Diagnostic = d.sign()
	return v
}

// sharedVectors has the checks that declarations and approvals have in common.
func sharedVectors(vector claimMaker, holds object, otherKind, otherRole string) []claimVector {
	malformed := refusal("malformed")
	return []claimVector{
		vector("as issued", holds),
		vector("algorithm -19", holds, header(1, -19)),
		vector("algorithm ES256", refusal("unsupported"), header(1, -7)),
		vector("the type of a seal", malformed, header(16, typeOf("seal"))),
		vector("the type of the other claim", malformed, header(16, typeOf(otherKind))),
		vector("an unknown claim", malformed, claim(-65555, 0)),
		vector("no pin", malformed, without(pinKey)),
		vector("a pin of zeros", malformed, claim(pinKey, make([]byte, 32))),
		vector("no expiry", malformed, without(expiresKey)),
		vector("an expiry at its start", malformed, claim(expiresKey, issued)),
		vector("the bundle's expiry", refusal("stale-trust"), at(6*day)),
		vector("a stranger", refusal("unknown-key"), by("stranger")),
		vector("a changed signature", refusal("bad-signature"), forged),
		vector("another fleet's pin", refusal("wrong-pin"), claim(pinKey, digest("another"))),
		vector("another pin, and revoked", refusal("wrong-pin"),
			claim(pinKey, digest("another")), claim(idKey, revokedID)),
		vector("a revoked id", refusal("revoked"), claim(idKey, revokedID)),
		vector("a revoked key", refusal("revoked"), by("stolen")),
		vector("a retired key", refusal("key-retired"), by("former"), at(100)),
		vector("signed by an adapter", refusal("not-permitted"), by("clean")),
		vector("signed in the other role", refusal("not-permitted"), by(otherRole)),
		vector("60 s before its start", holds, at(-60)),
		vector("61 s before its start", refusal("not-yet-valid"), at(-61)),
		vector("its last second", holds, at(299)),
		vector("its expiry, with no allowance", refusal("expired"), at(300)),
	}
}

func declarationVectors(pin []byte) []claimVector {
	vector := func(name string, expect object, changes ...func(*draft)) claimVector {
		signed := newSign1("declaration", "security", map[int]any{
			toolKey: "text/quote", expiresKey: issued + 300, notBeforeKey: issued, idKey: count(0, 16), pinKey: pin,
			adapterKey: "clean", removesKey: list{"web"}, addsKey: list{}, sinksKey: list{"page/render", "shell/exec"},
			lastingKey: false, unlabeledKey: false,
		})
		v := claimVector{Name: name, Sink: "shell/exec", Input: public("ads", "web"), Expect: expect}
		return v.build(signed, changes)
	}
	gives := func(label any) object { return object{"label": label} }
	malformed, private, unlabeled := refusal("malformed"), only([]string{"web"}, "alice"), claim(unlabeledKey, true)
	return slices.Concat(sharedVectors(vector, gives(public("ads")), "approval", "approver"), []claimVector{
		vector("no sinks", malformed, claim(sinksKey, list{})),
		vector("null sinks", malformed, claim(sinksKey, nil)),
		vector("unsorted sinks", malformed, claim(sinksKey, list{"shell/exec", "page/render"})),
		vector("a flag left out", malformed, without(lastingKey)),
		vector("a pattern to remove", malformed, claim(removesKey, list{"*"})),
		vector("nothing to release", malformed, claim(removesKey, list{})),
		vector("a sink that it does not name", refusal("not-permitted")).at("shell/run"),
		vector("a sink outside the authority's scope", refusal("not-permitted")).at("page/render"),
		vector("a pattern of sinks", gives(public("ads")), claim(sinksKey, list{"*"})).at("shell/run"),
		vector("only the taints that the authority may remove", gives(public("ads")),
			claim(removesKey, list{"ads", "mail:ext", "web"})).of(public("ads", "mail:ext", "web")),
		vector("an authority with no patterns removes nothing", gives(public("ads", "web")), by("powerless")),
		vector("readers stay", gives(only(nil, "alice"))).of(private),
		vector("only the readers that the authority may add", gives(only(nil, "alice", "team-a")),
			claim(addsKey, list{"*", "eve", "team-a"})).of(private),
		vector("everyone, from an authority that may", gives(bottom),
			by("chief"), claim(addsKey, list{"*"})).of(private),
		vector("TOP stays TOP", gives(top), by("chief"), unlabeled).of(top),
		vector("absent input stays TOP", gives(top), by("chief")).of("absent"),
		vector("absent input, if unlabeled, is for nobody", gives(only(nil)), by("chief"), unlabeled).of("absent"),
		vector("absent input, made public", gives(bottom),
			by("chief"), unlabeled, claim(addsKey, list{"*"})).of("absent"),
		vector("unlabeled, from a limited authority", gives(top), unlabeled).of("absent"),
	})
}

func approvalVectors(pin []byte) []claimVector {
	vector := func(name string, expect object, changes ...func(*draft)) claimVector {
		return claimVector{Name: name, Expect: expect}.build(newSign1("approval", "approver", map[int]any{
			toolKey: "shell/exec", expiresKey: issued + 300, issuedKey: issued, idKey: count(0, 16), pinKey: pin,
			denialKey: "d1", sessionKey: "chat", reasonKey: "tainted",
			argumentsKey: digest("arguments"), sourcesKey: digest("sources"),
		}), changes)
	}
	holds := object{
		"approver": "approver", "sink": "shell/exec", "denial": "d1", "session": "chat", "denied_for": "tainted",
		"arguments": sha("arguments"), "sources": sha("sources"),
	}
	return slices.Concat(sharedVectors(vector, holds, "declaration", "chief"), []claimVector{
		vector("no arguments", refusal("malformed"), without(argumentsKey)),
		vector("no sources", refusal("malformed"), without(sourcesKey)),
		vector("an empty session", refusal("malformed"), claim(sessionKey, "")),
		vector("a pattern for a sink", refusal("malformed"), claim(toolKey, "shell/*")),
		vector("a sink outside the approver's scope", refusal("not-permitted"), claim(toolKey, "mail/send")),
	})
}
