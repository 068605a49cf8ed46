package capability_test

import (
	"bytes"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/internal/cwt"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

func numbered(count int) (list []string) {
	for i := range count {
		list = append(list, fmt.Sprintf("n%04d", i))
	}
	return list
}

func TestDeclareRefusesLooseTerms(t *testing.T) {
	r := newRig(t, trust.Authority)
	for name, loosen := range map[string]func(*capability.Terms){
		"no pin":             func(terms *capability.Terms) { terms.Pin = trust.Pin{} },
		"no adapter":         func(terms *capability.Terms) { terms.Adapter = "" },
		"a pattern for tool": func(terms *capability.Terms) { terms.Tool = "html/*" },
		"no expiry":          func(terms *capability.Terms) { terms.Expires = time.Time{} },
		"an empty window":    func(terms *capability.Terms) { terms.Expires = terms.NotBefore },
		"a start before 1970": func(terms *capability.Terms) {
			terms.NotBefore = time.Unix(-5, 0)
		},
		"an end past 9999":  func(terms *capability.Terms) { terms.Expires = terms.Expires.AddDate(9000, 0, 0) },
		"no sinks":          func(terms *capability.Terms) { terms.Sinks = nil },
		"a bad sink":        func(terms *capability.Terms) { terms.Sinks = []string{"*/render"} },
		"too many sinks":    func(terms *capability.Terms) { terms.Sinks = numbered(257) },
		"no effect":         func(terms *capability.Terms) { terms.Removes = nil },
		"a pattern for tag": func(terms *capability.Terms) { terms.Removes = []string{"*"} },
		"a bad reader":      func(terms *capability.Terms) { terms.AddsReaders = []string{"a\nb"} },
	} {
		t.Run(name, func(t *testing.T) {
			terms := r.terms
			loosen(&terms)
			signed, id, err := capability.Declare(r.key, terms)
			if wantReason(t, err, capability.Malformed); signed != nil || id != (trust.ClaimID{}) {
				t.Error("a failure returned a declaration")
			}
		})
	}
}

func TestTermsAreSignedAsSets(t *testing.T) {
	r := newRig(t, trust.Authority)
	r.terms.Removes, r.terms.AddsReaders = []string{"wiki", " Web", "web"}, []string{"bob", "Alice"}
	r.terms.Lasting = true
	signed, id := r.declare()
	want := r.terms
	want.Removes, want.AddsReaders = []string{"web", "wiki"}, []string{"Alice", "bob"}
	want.NotBefore, want.Expires = want.NotBefore.UTC(), want.Expires.UTC()

	said, err := capability.InspectDeclaration(signed)
	if err != nil || said.ID != id || said.KeyID != r.key.PublicKey().ID() || !reflect.DeepEqual(said.Terms, want) {
		t.Errorf("got %+v, %v\nwant %+v", said, err, want)
	}
	declaration, err := capability.OpenDeclaration(signed, r.Bundle(), r.Now())
	r.Must(err)
	declaration.Terms().Removes[0] = "changed"
	if declaration.ID() != id || !reflect.DeepEqual(declaration.Terms(), want) {
		t.Errorf("got %+v\nwant %+v", declaration.Terms(), want)
	}
}

func TestAnOpenDeclarationIsCheckedAtEachUse(t *testing.T) {
	r := newRig(t, trust.Authority)
	signed, id := r.declare()
	declaration, err := capability.OpenDeclaration(signed, r.Bundle(), r.Now())
	r.Must(err)
	at := func(sink string, bundle *trust.Bundle) error {
		_, err := declaration.At(sink, bundle, r.Now())
		return err
	}
	wantReason(t, at(sink, r.Bundle()), "")
	wantReason(t, at("page/script", r.Bundle()), capability.NotPermitted)
	wantReason(t, at(sink, nil), capability.StaleTrust)
	wantReason(t, at(sink, testfleet.New(t).Bundle()), capability.UnknownKey)
	r.Must(r.RevokeClaim(id, "bypassed"))
	wantReason(t, at(sink, r.Bundle()), capability.Revoked)
}

func TestZeroValuesReleaseNothing(t *testing.T) {
	r := newRig(t, trust.Authority)
	release, err := capability.Declaration{}.At(sink, r.Bundle(), r.Now())
	wantReason(t, err, capability.UnknownKey)
	label := lattice.Must(testfleet.Tainted("web").OnlyFor("alice"))
	if release.Apply(label) != label || !release.ApplyToAbsent().IsTop() {
		t.Errorf("got %v and %v", release.Apply(label), release.ApplyToAbsent())
	}
}

func TestRelease(t *testing.T) {
	private := func(label lattice.Label, readers ...string) lattice.Label {
		return lattice.Must(label.OnlyFor(readers...))
	}
	clean, web, both := lattice.Bottom(), testfleet.Tainted("web"), testfleet.Tainted("web", "wiki")
	all, crowded := []string{"*"}, private(web, numbered(lattice.MaxReaders)...)
	for name, c := range map[string]struct {
		mayRemove, mayAdd, removes, adds []string
		unlabeled                        bool
		input, want, wantAbsent          lattice.Label
	}{
		"only the named taints go": {
			mayRemove: all, removes: []string{"web"}, input: both, want: testfleet.Tainted("wiki"),
		},
		"readers stay": {
			mayRemove: all, removes: []string{"web"}, input: private(web, "alice"), want: private(clean, "alice"),
		},
		"TOP stays": {mayRemove: all, mayAdd: all, removes: []string{"web"}, adds: all},
		"the authority's taints bound": {
			mayRemove: []string{"wi*"}, removes: []string{"web", "wiki"}, input: both, want: web,
		},
		"an authority with no taints": {removes: []string{"web"}, input: web, want: web},
		"a reader is added": {
			mayAdd: all, adds: []string{"bob"}, input: private(web, "alice"), want: private(web, "alice", "bob"),
		},
		"public stays public": {mayAdd: all, adds: []string{"bob"}, input: web, want: web},
		"everyone is added":   {mayAdd: all, adds: all, input: private(web, "alice"), want: web},
		"the authority's readers bound": {
			mayAdd: []string{"b*"}, adds: []string{"*", "bob", "eve"}, input: private(web, "alice"),
			want: private(web, "alice", "bob"),
		},
		"too many readers": {
			mayRemove: all, mayAdd: all, removes: []string{"web"}, adds: []string{"bob"}, input: crowded,
			want: crowded,
		},
		"unlabeled is for nobody": {mayRemove: all, unlabeled: true, wantAbsent: private(clean)},
		"unlabeled, with a reader": {
			mayRemove: all, mayAdd: all, adds: []string{"bob"}, unlabeled: true, wantAbsent: private(clean, "bob"),
		},
		"unlabeled needs full scope": {mayRemove: []string{"web"}, mayAdd: all, adds: all, unlabeled: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, trust.Authority, func(k *trust.Key) { k.Removes, k.AddsReaders = c.mayRemove, c.mayAdd })
			r.terms.Removes, r.terms.AddsReaders, r.terms.Unlabeled = c.removes, c.adds, c.unlabeled
			signed, _ := r.declare()
			release, err := r.release(signed, r.Bundle())
			r.Must(err)
			if got := release.Apply(c.input); got != c.want {
				t.Errorf("got %v, want %v", got, c.want)
			}
			if got := release.ApplyToAbsent(); got != c.wantAbsent {
				t.Errorf("absent input gives %v, want %v", got, c.wantAbsent)
			}
		})
	}
}

func TestSignedTermsThatDeclareWouldRefuse(t *testing.T) {
	r := newRig(t, trust.Authority)
	r.terms.Removes = []string{"aaa", "web"}
	signed, _ := r.declare()
	original, err := cwt.Parse(signed, cwt.Declaration)
	r.Must(err)
	for _, change := range [][2]string{{"\x63aaa", "\x63zzz"}, {"\x63aaa", "\x63web"}, {"html/escape", "html/escap*"}} {
		resigned, err := cwt.Sign(r.key, cwt.Declaration,
			bytes.Replace(original.Claims, []byte(change[0]), []byte(change[1]), 1))
		r.Must(err)
		kinds[0].want(t, r, resigned, capability.Malformed)
		_, err = capability.InspectDeclaration(resigned)
		wantReason(t, err, capability.Malformed)
		_, err = capability.InspectApproval(resigned)
		wantReason(t, err, capability.Malformed)
	}
}
