package main

import (
	"encoding/base64"
	"encoding/hex"
	"math/big"
	"slices"
	"strings"
)

func envelopeVectors() []envelopeVector {
	return slices.Concat(passingVectors(), framingVectors(), encodingVectors(), labelEncodingVectors(),
		trustVectors(), callVectors())
}

func sha(content string) string { return hex.EncodeToString(digest(content)) }

// sanitized marks the result as made from "page". Verifying treats the declaration as opaque.
func sanitized(known object) func(*draft) {
	return func(d *draft) {
		d.claims[sanitizedKey], d.Call.Inputs = list{[]byte("opaque"), list{digest("page")}}, known
	}
}

func passingVectors() []envelopeVector {
	clean := passes(bottom)
	return []envelopeVector{
		vector("the example in the specification", passes(public("web")), by("web"), labelled(pair("web"))),
		vector("algorithm -19", clean, header(1, -19)),
		vector("the floor's taints are joined in", passes(public("ads", "web")), by("web"), labelled(pair("ads"))),
		vector("the floor's readers are joined in", passes(only(nil, "bob")),
			by("private"), labelled(list{list{}, list{"bob", "eve"}})),
		vector("no readers is nobody", passes(only(nil)), labelled(list{list{}, list{}})),
		vector("names sort by their bytes, not their length", passes(public("aa", "b")), labelled(pair("aa", "b"))),
		vector("readers sort as UTF-8, not UTF-16", passes(only(nil, "\uff21", "\U0001f600")),
			labelled(list{list{}, list{"\uff21", "\U0001f600"}})),
		vector("each part has its own label",
			verdict{Verified: true, Label: public("mail"), Parts: list{bottom, public("mail")}},
			func(d *draft) { d.twoParts(pair(), pair("mail")) }),
		vector("one TOP part", verdict{Verified: true, Label: top, Reason: "declared-top", Parts: list{bottom, top}},
			func(d *draft) { d.twoParts(pair(), "TOP") }),
		vector("every optional claim", clean,
			claim(requestKey, digest("GET /")), claim(revisionKey, "1.4.2"), claim(statusKey, -32601),
			claim(notesKey, object{"trace": "abc", "z": ""}), func(d *draft) { d.Call.Request = digest("GET /") }),
		vector("status zero", clean, claim(statusKey, 0)),
		vector("a request digest that the caller does not check", clean, claim(requestKey, digest("GET /"))),
		vector("a nonce of 64 bytes", clean,
			claim(nonceKey, count(0, 64)), func(d *draft) { d.Call.Nonce = count(0, 64) }),
		vector("unbound, with no nonce", clean,
			without(nonceKey), func(d *draft) { d.Call.Nonce, d.Call.Unbound = nil, true }),
		vector("unbound, of a seal with a nonce", clean, func(d *draft) { d.Call.Nonce, d.Call.Unbound = nil, true }),
		vector("inputs are joined in though the seal names none", passes(public("web")),
			func(d *draft) { d.Call.Inputs = object{sha("page"): public("web")} }),
		vector("all of a sanitizer's inputs are joined in", passes(public("mail", "web")),
			sanitized(object{sha("page"): public("web"), sha("other"): public("mail")})),
	}
}

func framingVectors() []envelopeVector {
	tooLarge, absent := fails("too-large"), fails("absent")
	unsupported, malformed := fails("unsupported"), fails("malformed")
	const start = "\x83\x6blabelseal/1"
	return []envelopeVector{
		vector("at the size limit", passes(bottom), func(d *draft) { d.MaxBytes = 286 }),
		vector("past the size limit", tooLarge, func(d *draft) { d.MaxBytes = 285 }),
		vector("past the size limit, and no envelope", tooLarge,
			sending([]byte("hello")), func(d *draft) { d.MaxBytes = 4 }),
		vector("a seal that says it passes 256 KiB", tooLarge, sending([]byte(start+"\x5a\x00\x04\x00\x01"))),
		vector("1025 contents", tooLarge, holding(slices.Repeat(list{[]byte{}}, 1025))),
		vector("in base64", absent, func(d *draft) {
			d.mangle = func(data []byte) []byte { return base64.StdEncoding.AppendEncode(nil, data) }
		}),
		vector("after a byte-order mark", absent, mangled(start, "\ufeff"+start)),
		vector("another format's name", absent, func(d *draft) { d.version = "otherseal/1" }),
		vector("version 2", unsupported, func(d *draft) { d.version = "labelseal/2" }),
		vector("version 10", unsupported, func(d *draft) { d.version = "labelseal/10" }),
		vector("algorithm ES256", unsupported, header(1, -7)),
		vector("algorithm none", unsupported, header(1, "none")),
		vector("another algorithm, and a trailing byte", unsupported, header(1, -7), mangled("hello", "hello\n")),
		vector("a trailing byte", malformed, mangled("hello", "hello\n")),
		vector("cut short", malformed, mangled("hello", "hell")),
		vector("cut short in its name", malformed, sending([]byte(start[:12]))),
		vector("an array of four", malformed, mangled(start, "\x84"+start[1:])),
		vector("content as text", malformed, holding(list{"hello"})),
		vector("a long head on the content", malformed, mangled("\x45hello", "\x58\x05hello")),
		vector("contents of indefinite length", malformed, mangled("\x81\x45hello", "\x9f\x45hello\xff")),
	}
}

// bad returns a vector that is properly signed, and malformed.
func bad(name string, changes ...func(*draft)) envelopeVector {
	return vector(name, fails("malformed"), changes...)
}

func encodingVectors() []envelopeVector {
	return []envelopeVector{
		bad("no COSE tag", func(d *draft) { d.untagged = true }),
		bad("no algorithm", func(d *draft) { delete(d.protected, 1) }),
		bad("a short key id", header(4, kid("clean")[:31])),
		bad("the type of a declaration", header(16, typeOf("declaration"))),
		bad("an unknown protected header", header(3, 0)),
		bad("an unprotected header", func(d *draft) { d.unprotected[4] = kid("clean") }),
		bad("a short signature", func(d *draft) { d.forge = func(signature []byte) []byte { return signature[:63] } }),
		bad("no tool", without(toolKey)),
		bad("no expiry", without(expiresKey)),
		bad("no time of issue", without(issuedKey)),
		bad("no id", without(idKey)),
		bad("an unknown claim", claim(-65543, 0)),
		bad("a repeated claim", respelt("\xa6\x02", "\xa7\x02\x61x\x02")),
		bad("unsorted claims", respelt("\x04\x1a\x6b\x49\xd3\x2c\x06\x1a\x6b\x49\xd2\x00",
			"\x06\x1a\x6b\x49\xd2\x00\x04\x1a\x6b\x49\xd3\x2c")),
		bad("a byte after the claims",
			func(d *draft) { d.respell = func(claims []byte) []byte { return append(claims, 0) } }),
		bad("a long-form integer", claim(issuedKey, raw("1b 000000006b49d200"))),
		bad("a time as a float", claim(issuedKey, float64(issued))),
		bad("a tagged time", claim(issuedKey, raw("c1 1a6b49d200"))),
		bad("a negative time", claim(issuedKey, -1)),
		bad("an expiry after the year 9999", claim(expiresKey, int64(253402300800))),
		bad("a pattern for a tool", claim(toolKey, "web/*")),
		bad("a short id", claim(idKey, count(0, 15))),
		bad("an empty nonce", claim(nonceKey, []byte{})),
		bad("a nonce of 15 bytes", claim(nonceKey, count(0, 15))),
		bad("a nonce of 65 bytes", claim(nonceKey, count(0, 65))),
		bad("a null request", claim(requestKey, nil)),
		bad("a short request digest", claim(requestKey, count(1, 31))),
		bad("an empty revision", claim(revisionKey, "")),
		bad("a revision of 257 bytes", claim(revisionKey, strings.Repeat("1", 257))),
		bad("a status past 64 signed bits", claim(statusKey, uint64(1)<<63)),
		bad("an empty map of notes", claim(notesKey, object{})),
		bad("notes sorted by text, not by encoding",
			respelt("\x61b\x60\x62aa\x60", "\x62aa\x60\x61b\x60"), claim(notesKey, object{"aa": "", "b": ""})),
		bad("a sanitizer with no inputs", claim(sanitizedKey, list{[]byte("opaque"), list{}})),
		bad("a sanitizer with no declaration", claim(sanitizedKey, list{[]byte{}, list{digest("page")}})),
		bad("a long content digest", claim(partsKey, list{list{pair(), "text/plain", append(digest("hello"), 0)}})),
		bad("a content type of 257 bytes",
			claim(partsKey, list{list{pair(), strings.Repeat("a", 257), digest("hello")}})),
	}
}

func labelEncodingVectors() []envelopeVector {
	return []envelopeVector{
		bad("unsorted taints", labelled(pair("b", "aa"))),
		bad("a repeated taint", labelled(pair("web", "web"))),
		bad("a taint in upper case", labelled(pair("Web"))),
		bad("257 taints", labelled(pair(numbered(257)...))),
		bad("unsorted readers", labelled(list{list{}, list{"bob", "alice"}})),
		bad("readers sorted as UTF-16", labelled(list{list{}, list{"\U0001f600", "\uff21"}})),
		bad("a control character in a reader", labelled(list{list{}, list{"a\x00b"}})),
		bad("a label of three", labelled(list{list{}, true, true})),
	}
}

// addOrder adds the order of the group to S, which a lax verifier would reduce away.
func addOrder(signature []byte) []byte {
	order, _ := new(big.Int).SetString("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed", 16)
	s := signature[32:]
	slices.Reverse(s)
	order.Add(order, new(big.Int).SetBytes(s)).FillBytes(s)
	slices.Reverse(s)
	return signature
}

func trustVectors() []envelopeVector {
	clean, revoked := passes(bottom), fails("revoked")
	longLived, forShell := claim(expiresKey, issued+30*day), claim(toolKey, "shell/exec")
	return []envelopeVector{
		vector("the bundle's last second", clean, longLived, at(6*day-1)),
		vector("the bundle's expiry", fails("stale-trust"), longLived, at(6*day)),
		vector("stale trust, and malformed", fails("malformed"), without(idKey), at(6*day)),
		vector("stale trust, and a stranger", fails("stale-trust"), by("stranger"), at(6*day)),
		vector("a stranger", fails("unknown-key"), by("stranger")),
		vector("the publisher is no adapter", fails("unknown-key"), by("publisher")),
		vector("a changed signature", fails("bad-signature"), forged),
		vector("a signature whose S is not reduced", fails("bad-signature"), func(d *draft) { d.forge = addOrder }),
		vector("a stranger under an enrolled key's id", fails("bad-signature"),
			by("stranger"), header(4, kid("clean"))),
		vector("a taint changed after signing", fails("bad-signature"),
			labelled(pair("mail")), mangled("mail", "safe")),
		vector("forged in a revoked key's name", fails("bad-signature"), by("stolen"), forged),
		vector("a revoked key, before the record's time", revoked, by("stolen")),
		vector("revoked, retired and out of scope", revoked, by("stolen"), forShell, at(200)),
		vector("a revoked revision", revoked, by("faulty"), claim(revisionKey, "1.4.2")),
		vector("no revision, when one is revoked", revoked, by("faulty")),
		vector("the next revision", clean, by("faulty"), claim(revisionKey, "1.4.3")),
		vector("a revoked id", revoked, claim(idKey, revokedID)),
		vector("the key's last second", clean, by("retiring"), at(99)),
		vector("the end of the key's window", fails("key-retired"), by("retiring"), at(100)),
		vector("retired and out of scope", fails("key-retired"), by("retiring"), forShell, at(100)),
		vector("out of scope", fails("not-permitted"), by("web"), forShell),
		vector("an authority is no adapter", fails("not-permitted"), by("security"), forShell),
		vector("out of scope and early", fails("not-permitted"), by("web"), forShell, at(-61)),
		vector("60 s before the key's window", clean, by("coming"), at(40)),
		vector("61 s before the key's window", fails("not-yet-valid"), by("coming"), at(39)),
		vector("60 s before its issue", clean, at(-60)),
		vector("61 s before its issue", fails("not-yet-valid"), at(-61)),
		vector("both early and expired", fails("not-yet-valid"), claim(expiresKey, 0), at(-61)),
		vector("60 s after its expiry", clean, at(360)),
		vector("61 s after its expiry", fails("expired"), at(361)),
		vector("expired, and for another tool", fails("expired"), forShell, at(361)),
	}
}

func callVectors() []envelopeVector {
	wrong, mismatch, missing := fails("wrong-call"), fails("content-mismatch"), fails("missing-input")
	wantsRequest, edited := func(d *draft) { d.Call.Request = digest("GET /") }, holding(list{[]byte("jello")})
	two := func(d *draft) { d.twoParts(pair(), pair("web")) }
	return []envelopeVector{
		vector("another tool", wrong, claim(toolKey, "web/Fetch")),
		vector("another nonce", wrong, claim(nonceKey, count(32, 16))),
		vector("a nonce that only begins alike", wrong, claim(nonceKey, count(16, 17))),
		vector("the nonce left out", wrong, without(nonceKey)),
		vector("no nonce on either side, and not unbound", wrong,
			without(nonceKey), func(d *draft) { d.Call.Nonce = nil }),
		vector("another request", wrong, wantsRequest, claim(requestKey, digest("GET /other"))),
		vector("a request digest of zeros", wrong, wantsRequest, claim(requestKey, make([]byte, 32))),
		vector("the request left out", wrong, wantsRequest),
		vector("another call, and changed content", wrong, without(nonceKey), edited),
		vector("changed content", mismatch, edited),
		vector("a part dropped", mismatch, two, holding(list{[]byte("hello")})),
		vector("parts swapped", mismatch, two, holding(list{[]byte{}, []byte("hello")})),
		vector("changed content, and a missing input", mismatch, edited, sanitized(nil)),
		vector("an input that the caller did not give", missing, sanitized(object{sha("other"): bottom})),
		vector("an input that is TOP", missing, sanitized(object{sha("page"): top})),
		vector("a missing input, and a TOP label", missing, sanitized(nil), labelled("TOP")),
	}
}
