package main

import "slices"

// noLabelVectors has each way of leaving a label out. The signer's floor is
// BOTTOM and its signatures are good, so a lenient decoder would call them clean.
func noLabelVectors() []envelopeVector {
	return slices.Concat(missingSealVectors(), emptyLabelVectors())
}

func missingSealVectors() []envelopeVector {
	absent, malformed := fails("absent"), fails("malformed")
	return []envelopeVector{
		vector("for contrast, present and empty", passes(bottom)),
		vector("TOP, said outright", declaredTop, labelled("TOP")),

		vector("no bytes", absent, sending([]byte{})),
		vector("bare content", absent, sending([]byte("hello"))),
		vector("JSON that calls itself clean", absent, sending([]byte(`{"label":[],"content":"hello"}`))),
		vector("CBOR null", absent, sending(raw("f6"))),
		vector("an empty array", absent, sending(raw("80"))),
		vector("an empty map", absent, sending(raw("a0"))),

		vector("no seal", malformed, sending(encode(list{"labelseal/1", list{[]byte("hello")}}))),
		vector("a null seal", malformed, sending(encode(list{"labelseal/1", nil, list{[]byte("hello")}}))),
		vector("an empty seal", malformed, sending(encode(list{"labelseal/1", []byte{}, list{[]byte("hello")}}))),
		vector("no claims", malformed, func(d *draft) { clear(d.claims) }),
		vector("zero bytes of claims", malformed,
			func(d *draft) { d.respell = func([]byte) []byte { return []byte{} } }),
		vector("detached claims", malformed, func(d *draft) { d.respell = func([]byte) []byte { return nil } }),
		vector("no parts claim", malformed, without(partsKey)),
		vector("a null parts claim", malformed, claim(partsKey, nil)),
		vector("an empty parts claim", malformed, claim(partsKey, list{})),
		vector("no parts and no contents", malformed, claim(partsKey, list{}), holding(list{})),
		vector("a null part", malformed, claim(partsKey, list{nil})),
		vector("a part with no label", malformed, claim(partsKey, list{list{"text/plain", digest("hello")}})),
		vector("content that no part covers", fails("content-mismatch"),
			holding(list{[]byte("hello"), []byte("more")})),
	}
}

func emptyLabelVectors() []envelopeVector {
	malformed := fails("malformed")
	return []envelopeVector{
		vector("a null label", malformed, labelled(nil)),
		vector("an undefined label", malformed, labelled(raw("f7"))),
		vector("false for a label", malformed, labelled(false)),
		vector("zero for a label", malformed, labelled(0)),
		vector("an empty text for a label", malformed, labelled("")),
		vector("empty bytes for a label", malformed, labelled([]byte{})),
		vector("an empty array for a label", malformed, labelled(list{})),
		vector("an empty map for a label", malformed, labelled(object{})),
		vector("BOTTOM as a word", malformed, labelled("BOTTOM")),
		vector("top in lower case", malformed, labelled("top")),
		vector("readers left out", malformed, labelled(list{list{}})),
		vector("null taints", malformed, labelled(list{nil, true})),
		vector("a null tag", malformed, labelled(list{list{nil}, true})),
		vector("an empty tag", malformed, labelled(pair(""))),
		vector("null readers", malformed, labelled(list{list{}, nil})),
		vector("false for readers", malformed, labelled(list{list{}, false})),
		vector("a star for readers", malformed, labelled(list{list{}, "*"})),
		vector("a star among the readers", malformed, labelled(list{list{}, list{"*"}})),

		vector("an adapter with no floor", declaredTop, by("floorless")),
		vector("a sanitizer's input with no label", fails("missing-input"), sanitized(nil)),
	}
}
