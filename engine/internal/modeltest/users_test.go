package modeltest

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
)

const shopPolicy = `
version: 1
sinks:
  "*": {tolerates: top}
  write: {tolerates: top, store: notes, entries: [path]}
  read: {tolerates: top, reads_store: notes, entries: [path]}
sources:
  "*": {label: []}
  profile: {label: {taints: [], readers: [$user]}}
  order: {label: [], readers_at: /owner, readers_also: ["group:staff"], hold: auto}
  search: {label: [web], readers_at: /rows/*/owner, fields: [{at: /rows/*/text, label: []}]}
`

// A secret's text says who may read it, so the model needs no labels. Sam is on the staff.
var secret = regexp.MustCompile(`for-([a-z-]+)-only`)

// A shop is the tools of a service, and the sessions of its users and of its runtime.
type shop struct {
	dice
	*testing.T
	engine *engine.Engine
	chats  []*shopChat
	notes  map[string]string
	// count says what happened, to show that the scripts are not idle.
	count map[string]int
}

type shopChat struct {
	*engine.Session
	user string
	// seen is all that the model was shown, and held the references that it has.
	seen string
	held []string
}

func TestNoUsersModelIsShownWhatTheyMayNotRead(t *testing.T) {
	count := map[string]int{}
	for seed := range uint64(60) {
		d := shop{dice: newDice(seed), T: t, notes: map[string]string{}, count: count}
		rules, err := policy.Parse([]byte(shopPolicy + pick(d.dice, "", "mode: audit", "unlabeled: refetch")))
		d.must(err)
		d.engine, err = engine.New(engine.Config{Store: store.NewMemory(), Policy: rules})
		d.must(err)
		for range 50 {
			d.act()
		}
		if t.Failed() {
			t.Fatalf("with seed %d", seed)
		}
	}
	for _, what := range []string{"shown", "kept back", "left out", "given"} {
		if count[what] < 20 {
			t.Errorf("too few of %q: %v", what, count)
		}
	}
}

func (d *shop) must(err error) {
	if errors.Is(err, engine.Unreadable) || errors.Is(err, engine.ErrQuarantined) {
		d.count["kept back"]++
	} else if err != nil && !errors.Is(err, engine.ErrNoSuchMember) {
		d.Fatal(err)
	}
}

func (d *shop) start() {
	c := &shopChat{user: pick(d.dice, "alice", "alice", "bob", "sam", "")}
	options := []engine.SessionOption{engine.ForUser(engine.User{Name: c.user})}
	switch c.user {
	case "":
		options = nil
	case "sam":
		options[0] = engine.ForUser(engine.User{Name: c.user, Groups: []string{"staff"}})
	}
	var err error
	c.Session, err = d.engine.NewSession(d.Context(), fmt.Sprint("s", len(d.chats)), options...)
	d.must(err)
	d.chats = append(d.chats, c)
}

func (d *shop) act() {
	if len(d.chats) < 3 || d.oneIn(12) {
		d.start()
		return
	}
	c, ctx, path := pick(d.dice, d.chats...), d.Context(), pick(d.dice, "/a", "/b", "/c")
	switch action := pick(d.dice, "profile", "order", "search", "write", "read", "fork", "use", "use", "use", "output"); {
	case action == "profile":
		d.call(c, action, `{}`, func(string) string { return "for-" + c.user + "-x-only" })
	case action == "order":
		d.call(c, action, `{}`, func(string) string { return d.record("-sam") })
	case action == "search":
		d.call(c, action, `{}`, func(string) string {
			first, second := d.record(""), d.record("")
			return fmt.Sprintf(`{"best":%s,"rows":[%s,%s]}`, second, first, second)
		})
	case action == "write":
		d.call(c, action, fmt.Sprintf(`{"path":%q}`, path), func(string) string { d.notes[path] += c.seen; return "" })
	case action == "read":
		d.call(c, action, fmt.Sprintf(`{"path":%q}`, path), func(string) string { return d.notes[path] })
	case action == "fork":
		fork, err := c.Fork(ctx, fmt.Sprint("s", len(d.chats)))
		d.must(err)
		d.chats = append(d.chats, &shopChat{Session: fork, user: c.user, seen: c.seen})
	case action == "output":
		value, err := c.Output(ctx, engine.Part{Content: []byte(c.seen)})
		d.must(err)
		c.held = append(c.held, value.ID)
	case len(c.held) != 0:
		d.use(c, recent(d.dice, c.held)+pick(d.dice, "", "", "/text", "/rows/0/text", "/best"))
	}
}

// record has an owner, or lacks one, or names one that must gain nothing.
func (d *shop) record(also string) string {
	owner := pick(d.dice, "alice", "alice", "bob", "bob", "", "$user", "group:staff")
	readers := owner + also
	if owner == "" {
		readers = "nobody"
	} else if owner != "alice" && owner != "bob" {
		readers = "nobody" + also
	}
	return fmt.Sprintf(`{"owner":%q,"text":"for-%s-only"}`, owner, readers)
}

func (d *shop) use(c *shopChat, id string) {
	switch d.IntN(3) {
	case 0:
		content, err := c.Read(d.Context(), id)
		d.show(c, content, err)
	case 1:
		d.call(c, "echo", fmt.Sprintf(`{"text":"$labelseal:%s"}`, id), func(arguments string) string { return arguments })
	default:
		to := pick(d.dice, d.chats...)
		value, err := c.Give(d.Context(), id, to.Session)
		if d.must(err); err == nil {
			d.count["given"]++
			to.held = append(to.held, value.ID)
		}
	}
}

func (d *shop) call(c *shopChat, tool, arguments string, answer func(arguments string) string) {
	call, err := c.Egress(d.Context(), engine.Request{Tool: tool, Arguments: []byte(arguments)})
	if err != nil {
		return // its pointer found nothing
	}
	run := func(_ context.Context, attempt engine.Attempt) (engine.Response, error) {
		return engine.Response{Body: []byte(answer(string(attempt.Arguments)))}, nil
	}
	if d.oneIn(2) {
		content, err := call.RunAndRead(d.Context(), run)
		d.show(c, content, err)
	} else if value, err := call.Run(d.Context(), run); err == nil {
		c.held = append(c.held, value.ID)
	}
}

func (d *shop) show(c *shopChat, content engine.Content, err error) {
	d.must(err)
	text := fmt.Sprint(err)
	for _, part := range content.Parts {
		text += string(part.Content)
	}
	if content.LeftOut {
		d.count["left out"]++
	}
	if content.Held.ID != "" {
		c.held = append(c.held, content.Held.ID)
	}
	for _, found := range secret.FindAllStringSubmatch(text, -1) {
		if !strings.Contains(c.seen, found[0]) {
			c.seen += found[0] + " "
		}
		if c.user == "" {
			continue
		}
		if d.count["shown"]++; !slices.Contains(strings.Split(found[1], "-"), c.user) {
			d.Errorf("the model of %s was shown %s", c.user, text)
		}
	}
}
