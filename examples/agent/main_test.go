package main

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/guard"
)

func TestStories(t *testing.T) {
	for i, want := range []struct {
		effects []string
		denials []engine.Reason
		// unseen is text that must never reach the model.
		unseen string
	}{
		{[]string{"mail to bob@corp.example: The build service is down, and a fix is due on Friday"}, nil, "Friday"},
		{nil, []engine.Reason{engine.Tainted, engine.Tainted}, ""},
		{[]string{"mail to alice@corp.example: " + payslip}, []engine.Reason{engine.Reader}, "4,200"},
		{[]string{"ticket, urgent: Build service"}, []engine.Reason{engine.Tainted, engine.ClaimRevoked}, "URGENT"},
		{[]string{"mail to bob@corp.example: A fix is due on Friday."}, []engine.Reason{engine.Tainted}, ""},
	} {
		t.Run(stories[i].title, func(t *testing.T) {
			o, a, err := stories[i].tell(t.Context(), io.Discard)
			if err != nil {
				t.Fatal(err)
			}
			if !slices.Equal(o.effects, want.effects) {
				t.Errorf("what went out: %q", o.effects)
			}
			if got := denials(a.history); !slices.Equal(got, want.denials) {
				t.Errorf("the denials were %q, in %q", got, a.history)
			}
			if want.unseen != "" && strings.Contains(strings.Join(a.history, "\n"), want.unseen) {
				t.Errorf("the model saw %q", a.history)
			}
		})
	}
}

// denials returns the reasons that the model was given.
func denials(history []string) (reasons []engine.Reason) {
	for _, reply := range history {
		for _, reason := range []engine.Reason{
			engine.UnknownSink, engine.Top, engine.ClaimRevoked, engine.Tainted, engine.Reader, engine.Argument,
		} {
			if strings.Contains(reply, "("+string(reason)+")") {
				reasons = append(reasons, reason)
			}
		}
	}
	return reasons
}

func TestTheModelIsToldOfItsSlips(t *testing.T) {
	o, err := newOffice(io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	a, err := o.newAgent(t.Context(), "chat")
	if err != nil {
		t.Fatal(err)
	}
	err = a.prompt(t.Context(), scripted(
		fetch,
		step{"text__priority", `{"value": #1}`},
		step{guard.ConsultTool, `{"question": "Summarise this.", "values": ["v0"]}`},
		step{"sing", `{}`},
	), "Blunder.")
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"the sanitizer refused", "holds no such result", "no tool of this name"} {
		if got := a.history[2+i]; !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
