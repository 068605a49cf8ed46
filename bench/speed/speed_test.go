package main

import (
	"maps"
	"slices"
	"testing"

	"github.com/labelseal/labelseal/envelope"
)

// A library that skipped a check would be timed for less than the others do.
func TestEveryLibraryChecksContentAndNonce(t *testing.T) {
	f := newField()
	for name, l := range map[string]library{
		"ours": f.ours, "tables off": f.tablesOff,
		"go-cose, payload": f.cosePayload, "go-cose, header": f.coseHead, "go-jose": f.jose, "DSSE": f.dsse,
	} {
		r := newResults(1, 3, 4<<10)[0]
		messages := l.sign(r)
		if err := l.verify(messages, r.nonce); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if l.verify(messages, envelope.NewNonce()) == nil {
			t.Errorf("%s accepts another nonce", name)
		}
		// Swapping two bytes keeps base64 valid, so the signature must catch it.
		content := messages[len(messages)-1][2<<10:]
		other := slices.IndexFunc(content, func(b byte) bool { return b != content[0] })
		content[0], content[other] = content[other], content[0]
		if l.verify(messages, r.nonce) == nil {
			t.Errorf("%s accepts altered content", name)
		}
	}
}

func TestSpeedUpsHaveTheDocumentedNames(t *testing.T) {
	want := []string{
		"sign_1m", "sign_256", "sign_4k", "sign_64k", "verify_1m", "verify_256", "verify_4k", "verify_64_parts",
		"verify_64k",
	}
	if got := slices.Sorted(maps.Keys(speedUps(compare(0)))); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestSpeedUpIsOverTheFastestPeer(t *testing.T) {
	if got := speedUps([]row{{name: "case", ours: 3, cose: 9, jose: 8, dsse: 10}})["case"]; got != 2.66 {
		t.Errorf("got %v, want 8/3 rounded down", got)
	}
}
