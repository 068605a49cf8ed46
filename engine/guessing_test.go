package engine_test

import (
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
)

const guessRules = `
version: 1
sinks:
  web/*: {tolerates: top}
  vault/reviewed: {audience: [], deny: true, on_deny: review}
  vault/asked: {audience: [], deny: true, on_deny: ask, repeatable: true}
`

// The secret in these tests is "text", which is what a page holds.
func TestIDOfAReviewDoesNotConfirmAGuessAtASecret(t *testing.T) {
	for _, secretFirst := range []bool{true, false} {
		r := newRig(t, withRules(guessRules))
		c := r.chat()
		first, second := args{"pin": c.page(onlyFor("me"))}, args{"pin": "text"}
		if !secretFirst {
			first, second = second, first
		}
		id := func(arguments args) string { return c.denial(engine.Forbidden, "vault/reviewed", arguments).ID }
		waiting, other := id(first), id(second)
		if other == waiting || len(other) != len(waiting) || id(second) != other || id(first) != waiting {
			t.Fatalf("the ids tell that the guess is right: %s, %s, %s", waiting, other, id(second))
		}
		r.approve(other)
		id(first)
		c.allows("vault/reviewed", second)
		_, err := r.engine.Review(t.Context(), other)
		r.wantError(err, engine.ErrUnknownDenial)
	}
}

func TestYesForTheSessionDoesNotConfirmAGuessAtASecret(t *testing.T) {
	r := newRig(t, withRules(guessRules))
	c := r.chat()
	secret := args{"pin": c.page(onlyFor("me"))}
	r.wantError(c.answer(c.denial(engine.Forbidden, "vault/asked", secret).Question().YesForSession(),
		"vault/asked", secret), nil)
	c.allows("vault/asked", secret)
	c.denies(engine.Forbidden, "vault/asked", args{"pin": "text"})
}

func TestQuestionSaysThatThePolicyAlwaysAsks(t *testing.T) {
	r := newRig(t, withRules(guessRules))
	text := r.chat().denial(engine.Forbidden, "vault/asked", nil).Question().Text()
	if !strings.Contains(text, "deny: true") {
		t.Errorf("the question gives no cause: %s", text)
	}
}
