package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// A model's answer streams to its user, so the model must never have what the user may not read.
// Such a result is dropped as it arrives. A held value is checked again at each use, since the
// policy, the trust file or the user's groups may have changed. Audit mode does not change this.

const (
	// Unreadable is why data is kept from a session whose user may not read it.
	Unreadable verify.Reason = "unreadable"
	// NoReaders is why a result is TOP if it lacks the readers that its source's ReadersAt looks for.
	NoReaders verify.Reason = "no-readers"
)

// reader returns the user whom the model answers to, with the groups that count for this request, or nil.
// The session must have been loaded.
func (s *Session) reader(ctx context.Context) *User {
	s.mutex.Lock()
	user, found := s.user, s.found
	s.mutex.Unlock()
	if caller, known := CallerOf(ctx); known && (!found || caller.Name == nameOf(user)) {
		return &caller
	}
	if s.couldBeAnyones(ctx) {
		return &User{} // who may read only what is public
	}
	return user
}

// groups returns what says who is in a group. The user may be nil.
func (e *Engine) groups(ctx context.Context, policy *loadedPolicy, user *User) flow.Groups {
	groups := flow.Groups{Listed: policy.Groups}
	if members := e.config.Directory.Members; members != nil {
		groups.LookUp = func(group string) ([]string, error) { return members(ctx, group) }
	}
	if user != nil {
		groups.User, groups.UserIn = user.Name, user.Groups
	}
	return groups
}

// mayRead returns [Unreadable] unless the session's user, if it has one, may read all of some data.
// TOP passes only if topPasses is set, or the policy admits it for users.
func (s *Session) mayRead(ctx context.Context, data func() flow.Sources, topPasses bool) error {
	user := s.reader(ctx)
	if user == nil {
		return nil
	}
	m := s.engine.moment()
	hidden, err := m.HiddenFromUser(s.engine.groups(ctx, m.policy, user), data(), topPasses || m.policy.AdmitForUsers)
	if err == nil && hidden {
		return Unreadable
	}
	return err
}

// mayUse is mayRead for a held value. One that the user may not read cannot be passed by reference
// either: a call could put it where they see it, and the verdict would tell the model of it.
func (s *Session) mayUse(ctx context.Context, h *held) error {
	err := s.mayRead(ctx, h.sources, h.Approved)
	if errors.Is(err, Unreadable) {
		return fmt.Errorf("%w: %w", err, UnknownValue)
	}
	return err
}

// findReaders raises a stated result by the readers that it names. It leaves only the JSON in
// which it found them, less the items that the user may not read.
func (in *intake) findReaders(ctx context.Context, a *arrival, response Response) error {
	if response.Failed {
		a.raise(in.Rule.Stated.ErrorLabel, NoReaders)
		return nil
	}
	documents := []jsontext.Value{in.session.engine.documentOf(a.held), response.Structured}
	for _, at := range in.Rule.Stated.ReadersAt {
		found := slices.IndexFunc(documents, at.Fits)
		if found < 0 {
			a.raise(lattice.Top(), NoReaders)
			continue
		}
		passes, err := in.itemTest(ctx, at)
		if err != nil {
			return err
		}
		sifted := at.Sift(documents[found], passes)
		if in.seen {
			a.raise(sifted.All, NoReaders)
			continue
		}
		a.raise(sifted.Kept, NoReaders)
		a.unsifted = a.unsifted.With(a.added(sifted.All, NoReaders))
		a.LeftOut, a.lacking = a.LeftOut || sifted.LeftOut, a.lacking || sifted.Lacking
		a.become(documents[found], sifted.JSON)
		documents = []jsontext.Value{sifted.JSON}
	}
	return nil
}

// itemTest returns what says whether the user may read an item, given the label that at finds for it.
func (in *intake) itemTest(ctx context.Context, at rule.ReadersAt) (func(lattice.Label) bool, error) {
	user := in.session.reader(ctx)
	if user == nil {
		return func(lattice.Label) bool { return true }, nil
	}
	also, _ := lattice.Bottom().OnlyFor(at.Also...)
	err := in.session.mayRead(ctx, func() flow.Sources { return flow.Sources{{Label: also}} }, false)
	if err != nil && !errors.Is(err, Unreadable) {
		return nil, err
	}
	readsAll, readsTop := err == nil, in.session.engine.policy.Load().AdmitForUsers
	return func(label lattice.Label) bool {
		if label.IsTop() {
			return readsTop
		}
		return readsAll || label.ReadableBy(user.Name)
	}, nil
}

// become replaces a result's parts by what was kept of a document in them, under the labels of them all.
func (a *arrival) become(document, kept []byte) {
	contentType := "text/plain; charset=utf-8"
	if len(a.Parts) == 1 && bytes.Equal(a.Parts[0].data, document) {
		contentType = a.Parts[0].ContentType
	}
	var labels []rule.StatedLabel
	for _, part := range a.Parts {
		labels = append(labels, part.Stated...)
	}
	a.Parts = []heldPart{newHeldPart(rule.Join(labels), contentType, kept)}
	a.Parts[0].Stated = labels
}
