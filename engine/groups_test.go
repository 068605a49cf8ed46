package engine_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/rule"
)

const withGroups = `groups:
  support: [ann, bob]
  sales: [bob, cat]
  staff: ["group:support", "group:staff", dan]
  empty: []
sinks:
  web/*: {tolerates: top}
  mail/send: {recipients: [to]}
  chat/support: {audience: ["group:support"]}
  chat/staff: {audience: ["group:staff"]}
  chat/empty: {audience: ["group:empty"]}
  chat/post: {}
`

// mayMail checks who, of these, may be sent the context.
func (c chat) mayMail(want ...string) {
	c.r.Helper()
	var got []string
	for _, to := range []string{"ann", "bob", "cat", "dan", "group:support"} {
		if c.DryRun(c.r.Context(), request("mail/send", args{"to": to})) == nil {
			got = append(got, to)
		}
	}
	if strings.Join(got, " ") != strings.Join(want, " ") {
		c.r.Errorf("mail may go to %q, want %q", got, want)
	}
}

func (r *rig) chatThatRead(readers ...string) chat {
	c := r.chat()
	for _, list := range readers {
		c.read(c.page(onlyFor(strings.Fields(list)...)))
	}
	return c
}

func TestGroupsAreExpandedBeforeAnyJoin(t *testing.T) {
	r := newRig(t, under(withGroups))
	r.chatThatRead("group:support").mayMail("ann", "bob", "group:support")
	r.chatThatRead("group:staff").mayMail("ann", "bob", "dan", "group:support")
	r.chatThatRead("group:support", "group:sales").mayMail("bob")
	r.chatThatRead("group:support", "ann cat").mayMail("ann")
	r.chatThatRead("ann bob").mayMail("ann", "bob") // a recipient is never expanded
	r.chatThatRead("group:unknown").mayMail()
	// By their names the first two have no reader in common, and so seem to cover the third.
	r.chatThatRead("group:support", "group:sales", "ann").mayMail()
	r.chatThatRead("bob", "group:sales", "ann").mayMail()
}

func TestAnAudienceMayBeAGroup(t *testing.T) {
	r := newRig(t, under(withGroups))
	for _, readers := range []string{"group:support", "group:staff", "ann bob", "ann group:sales"} {
		r.chatThatRead(readers).allows("chat/support", nil)
	}
	r.chatThatRead("ann").denies(engine.Reader, "chat/support", nil)
	r.chatThatRead("group:support").denies(engine.Reader, "chat/staff", nil)
	r.chatThatRead("group:support").denies(engine.Reader, "chat/post", nil)
	r.chatThatRead("ann").denies(engine.Reader, "chat/empty", nil)
}

func TestAChangeOfMembersReachesLiveSessions(t *testing.T) {
	r := newRig(t, under(withGroups))
	c := r.chatThatRead("group:support")
	r.fleet.Must(r.engine.SetPolicy(t.Context(), parsed(strings.Replace(withGroups, "[ann, bob]", "[bob, cat]", 1))))
	c.mayMail("bob", "cat", "group:support")
}

func TestStatedReadersAreExpandedOneByOne(t *testing.T) {
	rules := withGroups + `sources:
  web/get:
    label: {taints: [], readers: ["group:support"]}
    cases: [{when: {x: {min: 1}}, label: {taints: [], readers: ["group:sales"]}}]`
	r := newRig(t, under(rules))
	undecided, support := r.chat(), r.chat()
	undecided.shown("web/get", nil, bare)
	undecided.mayMail("bob")
	support.shown("web/get", args{"x": 0}, bare)
	r.fleet.Must(r.engine.SetPolicy(t.Context(),
		parsed(strings.Replace(rules, `readers: ["group:support"]`, "readers: [ann, cat]", 1))))
	support.mayMail("ann")
}

func TestDirectory(t *testing.T) {
	var down error
	r := newRig(t, under(withGroups), withDirectory(&down))
	c := r.chatThatRead("group:support")
	c.mayMail("ann", "bob", "dan", "group:support")
	c.allows("chat/post", args{"channel": "ann"})
	c.denies(engine.Reader, "chat/post", args{"channel": "cat"})
	c.denies(engine.Reader, "chat/post", nil)

	down = errors.New("no route to the SECRET host")
	audit := r.engine.Policy()
	audit.AuditOnly = true
	r.fleet.Must(r.engine.SetPolicy(t.Context(), audit))
	for tool, arguments := range map[string]args{"mail/send": {"to": "ann"}, "chat/post": {"channel": "ann"}} {
		denial := c.denial(engine.LookupFailed, tool, arguments)
		if !errors.Is(denial, down) || strings.Contains(denial.Error(), "SECRET") {
			t.Errorf("got %v", denial)
		}
	}
	r.chat().allows("mail/send", args{"to": "ann"}) // public data needs no look-up
}

// withDirectory adds dan to support, and has one person in each channel of chat/post.
func withDirectory(down *error) func(*engine.Config) {
	return func(c *engine.Config) {
		c.Directory.Members = func(_ context.Context, group string) ([]string, error) {
			return map[string][]string{"support": {"dan"}}[group], *down
		}
		c.Directory.Audience = func(_ context.Context, tool string, arguments []byte) (rule.Audience, error) {
			if quoted := strings.Split(string(arguments), `"`); tool == "chat/post" && len(quoted) == 5 {
				return engine.SeenBy(quoted[3]), *down
			}
			return rule.Audience{}, nil
		}
	}
}
