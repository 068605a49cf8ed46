package main

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"

	"golang.org/x/crypto/ed25519"
)

// Claim keys of a delegation, and the one by which a seal carries it.
const (
	startKey                                            = 5
	delegationKey, delegateKey, delegatedKey, raisedKey = -65557, -65558, -65559, -65560
)

func point(name string) []byte { return keyOf(name).Public().(ed25519.PublicKey) }

// delegation lets the key "pod" seal for parent, for an hour.
func delegation(parent string, changes ...func(*sign1)) []byte {
	s := newSign1("delegation", parent, map[int]any{
		expiresKey: issued + 3600, startKey: issued, idKey: count(32, 16),
		delegateKey: point("pod"), delegatedKey: list{"*"}, raisedKey: pair(),
	})
	for _, change := range changes {
		change(&s)
	}
	signed, _ := s.sign()
	return signed
}

// under has "pod" sign the draft, with a delegation from parent.
func under(parent string, changes ...func(*sign1)) func(*draft) {
	return func(d *draft) { d.signer, d.claims[delegationKey] = "pod", delegation(parent, changes...) }
}

func term(key int, value any) func(*sign1) { return func(s *sign1) { s.claims[key] = value } }
func noTerm(key int) func(*sign1)          { return func(s *sign1) { delete(s.claims, key) } }
func forgedTerms(s *sign1)                 { s.forge = flipFirstBit }

func lasting(from, to int64) func(*sign1) {
	return func(s *sign1) { s.claims[startKey], s.claims[expiresKey] = issued+from, issued+to }
}

func delegationVectors() []envelopeVector {
	return slices.Concat(delegatedVectors(), misusedDelegationVectors(), malformedDelegationVectors())
}

func delegatedVectors() []envelopeVector {
	clean := passes(bottom)
	return []envelopeVector{
		vector("a delegated seal", clean, under("clean")),
		vector("a delegation with algorithm -19", clean, under("clean", func(s *sign1) { s.protected[1] = -19 })),
		vector("a delegated request", clean, request, under("clean")),
		vector("the parent's floor holds under a lower one", passes(public("web")), under("web")),
		vector("a delegation adds taints", passes(public("ads", "pod", "web")),
			under("web", term(raisedKey, pair("pod"))), labelled(pair("ads"))),
		vector("a delegation drops readers, and adds none", passes(only(nil, "bob")),
			under("private", term(raisedKey, list{list{}, list{"bob", "eve"}}))),
		vector("a delegation whose floor is TOP", declaredTop, under("clean", term(raisedKey, top))),
		vector("a parent with no floor", declaredTop, under("floorless")),
		vector("a narrower scope", clean, under("clean", term(delegatedKey, list{"aa", "b", "web/f*"}))),
		vector("a delegation of a whole day", clean, under("clean", lasting(0, day))),
		vector("the last second of a delegation", clean, under("clean", lasting(0, 100)), at(99)),
		vector("a delegation that begins in a minute", clean, under("clean", lasting(60, 100))),
		vector("an enrolled delegate has its parent's power", clean, under("clean", term(delegateKey, point("web"))),
			by("web")),
		vector("the parent's next revision", clean, under("faulty"), claim(revisionKey, "1.4.3")),
	}
}

func misusedDelegationVectors() []envelopeVector {
	forgery, revoked, outside := fails("bad-signature"), fails("revoked"), fails("not-permitted")
	shell := func(d *draft) { d.claims[toolKey], d.Call.Tool = "shell/exec", "shell/exec" }
	edited := func(old, with string, terms func(*sign1)) func(*draft) {
		return claim(delegationKey, swap(old, with)(delegation("clean", terms)))
	}
	identity := append([]byte{1}, make([]byte, 31)...)
	return []envelopeVector{
		vector("an expired delegation", fails("expired"), under("clean", lasting(0, 100)), at(100)),
		vector("a seal dated within an expired delegation", fails("expired"), under("clean", lasting(-100, 1)), at(1)),
		vector("an expired seal under a good delegation", fails("expired"), under("clean"), at(361)),
		vector("a delegation from the future", fails("not-yet-valid"), under("clean", lasting(61, 100))),
		vector("passed on by the delegate", fails("unknown-key"),
			under("pod", term(delegateKey, point("other"))), by("other")),
		vector("passed on with the first inside", fails("malformed"),
			under("pod", term(delegateKey, point("other")), term(delegationKey, delegation("clean"))), by("other")),
		vector("passed on as a list", fails("malformed"), by("other"),
			claim(delegationKey, list{delegation("clean"), delegation("pod", term(delegateKey, point("other")))})),
		vector("widened past the parent's scope", outside, under("web", term(delegatedKey, list{"shell/*"})), shell),
		vector("a tool outside the delegation", outside, under("clean", term(delegatedKey, list{"web/*"})), shell),
		vector("widened by editing the tools", forgery, by("pod"), edited("wex/*", "web/*",
			term(delegatedKey, list{"wex/*"}))),
		vector("widened by editing the floor", forgery, by("pod"), edited("taint", "paint",
			term(raisedKey, pair("taint")))),
		vector("used by another key", forgery, under("clean"), by("other")),
		vector("used by another key, under the delegate's kid", forgery, under("clean"), by("other"),
			header(4, kid("pod"))),
		vector("used by the delegate, under another kid", forgery, under("clean"), header(4, kid("clean"))),
		vector("used by another enrolled key", forgery, under("clean"), by("web")),
		vector("used by the parent", forgery, under("clean"), by("clean")),
		vector("a forged delegation", forgery, under("clean", forgedTerms)),
		vector("a forged seal under a good delegation", forgery, under("clean"), forged),
		vector("a delegation under another's kid", forgery,
			under("pod", func(s *sign1) { s.protected[4] = kid("clean") })),
		vector("a delegate of small order, for which anyone can sign", forgery,
			under("clean", term(delegateKey, identity)), header(4, thumbprint(identity)),
			func(d *draft) { d.forge = func([]byte) []byte { return slices.Concat(identity, make([]byte, 32)) } }),
		vector("a delegate that is no point", forgery, under("clean", term(delegateKey, bytes.Repeat([]byte{2}, 32)))),
		vector("a parent that is a stranger", fails("unknown-key"), under("stranger")),
		vector("a revoked parent", revoked, under("stolen")),
		vector("a revoked delegate", revoked, under("clean", term(delegateKey, point("stolen"))), by("stolen")),
		vector("a revoked delegation", revoked, under("clean", term(idKey, revokedID))),
		vector("a revoked seal under a delegation", revoked, under("clean"), claim(idKey, revokedID)),
		vector("the parent's revoked revision", revoked, under("faulty"), claim(revisionKey, "1.4.2")),
		vector("a retired parent", fails("key-retired"), under("retiring"), at(100)),
		vector("a parent that is still to begin", fails("not-yet-valid"), under("coming")),
		vector("a parent that is no adapter", outside, under("chief")),
		vector("a delegation under a stale bundle", fails("stale-trust"), under("clean"), at(6*day)),
		vector("a forged delegation of a revoked parent", forgery, under("stolen", forgedTerms)),
		vector("an expired delegation that is revoked", revoked,
			under("clean", lasting(0, 1), term(idKey, revokedID)), at(1)),
		vector("an expired delegation for other tools", outside,
			under("clean", lasting(0, 1), term(delegatedKey, list{"a"})), at(1)),
	}
}

func malformedDelegationVectors() []envelopeVector {
	bad := func(name string, change func(*sign1)) envelopeVector {
		return vector("a delegation "+name, fails("malformed"), under("clean", change))
	}
	carried := func(name string, value any) envelopeVector {
		return vector("a delegation "+name, fails("malformed"), by("pod"), claim(delegationKey, value))
	}
	var many list
	for i := range 257 {
		many = append(many, fmt.Sprintf("t%03d", i))
	}
	return []envelopeVector{
		bad("of a day and a second", lasting(0, day+1)),
		bad("that ends as it begins", lasting(0, 0)),
		bad("that ends before it begins", lasting(0, -1)),
		bad("that ends after the year 9999", lasting(253402300799-issued, 253402300800-issued)),
		bad("with no start", noTerm(startKey)),
		bad("with no expiry", noTerm(expiresKey)),
		bad("with no id", noTerm(idKey)),
		bad("with no delegate", noTerm(delegateKey)),
		bad("with no tools", noTerm(delegatedKey)),
		bad("with no floor", noTerm(raisedKey)),
		bad("with a null floor", term(raisedKey, nil)),
		bad("with an empty list for a floor", term(raisedKey, list{})),
		bad("with unsorted taints", term(raisedKey, pair("b", "a"))),
		bad("with a short key", term(delegateKey, point("pod")[:31])),
		bad("with an empty list of tools", term(delegatedKey, list{})),
		bad("with 257 tools", term(delegatedKey, many)),
		bad("with unsorted tools", term(delegatedKey, list{"web/*", "a"})),
		bad("with a repeated tool", term(delegatedKey, list{"*", "*"})),
		bad("with a star in the middle", term(delegatedKey, list{"*/fetch"})),
		bad("with an unknown claim", term(-65999, true)),
		bad("with the type of a seal", func(s *sign1) { s.protected[16] = typeOf("seal") }),
		bad("with another algorithm", func(s *sign1) { s.protected[1] = -7 }),
		bad("with no tag", func(s *sign1) { s.untagged = true }),
		carried("that is empty", []byte{}),
		carried("that is null", nil),
		carried("with a byte after it", append(delegation("clean"), 0)),
	}
}

func thumbprint(point []byte) []byte {
	return digest(`{"crv":"Ed25519","kty":"OKP","x":"` + base64.RawURLEncoding.EncodeToString(point) + `"}`)
}
