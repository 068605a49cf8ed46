package engine

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// A moment is the bundle and the time that one decision is made by.
type moment struct {
	bundle *trust.Bundle
	now    time.Time
	fresh  bool
}

func (e *Engine) moment() moment {
	bundle, now := e.config.Trust.Bundle(), e.config.Now()
	return moment{bundle: bundle, now: now, fresh: bundle.Fresh(now)}
}

// labelOf returns a source's label now, before any release. It is never below
// the label that the source came with. A retired signer's data keeps its label.
func (m moment) labelOf(s *source) (label lattice.Label, why verify.Reason) {
	if s.Label.IsTop() {
		return lattice.Top(), cmp.Or(s.Reason, verify.Malformed)
	}
	id := s.Origin.KeyID
	if id == (keys.ID{}) {
		return s.Label, "" // stated by the runtime
	}
	key, enrolled := m.bundle.Key(id)
	switch {
	case !m.fresh:
		return lattice.Top(), verify.StaleTrust
	case !enrolled:
		return lattice.Top(), verify.UnknownKey
	case m.bundle.KeyRevoked(id) || m.bundle.RevisionRevoked(key.Name, s.Origin.Revision):
		return lattice.Top(), verify.Revoked
	case !key.Permits(trust.Adapter, s.Origin.Tool):
		return lattice.Top(), verify.NotPermitted
	}
	if label = s.Label.Join(key.Floor); label.IsTop() {
		why = verify.DeclaredTop
	}
	return label, why
}

// A standing is what a source counts as at one sink.
type standing struct {
	label lattice.Label
	// why is set if label is TOP.
	why verify.Reason
	// released lists the declarations that lowered the label.
	released []trust.ClaimID
	refused  []RefusedClaim
}

// A RefusedClaim is a sanitizer's declaration that did not hold at a sink.
type RefusedClaim struct {
	ID     trust.ClaimID     `json:"id"`
	Reason capability.Reason `json:"reason"`
}

func (e *Engine) standingAt(sink string, s *source, m moment) standing {
	var st standing
	st.label, st.why = m.labelOf(s)
	for _, c := range s.Claims {
		release, err := e.releaseAt(sink, c, m)
		if err != nil {
			reason, _ := errors.AsType[capability.Reason](err)
			st.refused = append(st.refused, RefusedClaim{ID: c.ID, Reason: reason})
			continue
		}
		lowered := release.Apply(st.label)
		if st.why == verify.Absent {
			lowered = release.ApplyToAbsent()
		}
		if lowered != st.label {
			st.label, st.why, st.released = lowered, "", append(st.released, c.ID)
		}
	}
	return st
}

func (e *Engine) releaseAt(sink string, c claim, m moment) (capability.Release, error) {
	if c.Refused != "" {
		return capability.Release{}, c.Refused
	}
	declaration, err := e.declarations.open(c.Signed, m)
	if err != nil {
		return capability.Release{}, err
	}
	return declaration.At(sink, m.bundle, m.now)
}

// openedDeclarations remembers that a signature was good, which cannot change.
// Whether the declaration still holds is asked anew at each use.
type openedDeclarations struct {
	mutex  sync.RWMutex
	opened map[string]capability.Declaration
}

const maxOpenedDeclarations = 256

func (o *openedDeclarations) open(signed []byte, m moment) (capability.Declaration, error) {
	o.mutex.RLock()
	declaration, found := o.opened[string(signed)]
	o.mutex.RUnlock()
	if found {
		return declaration, nil
	}
	declaration, err := capability.OpenDeclaration(signed, m.bundle, m.now)
	if err != nil {
		return capability.Declaration{}, err
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.opened == nil || len(o.opened) == maxOpenedDeclarations {
		o.opened = map[string]capability.Declaration{}
	}
	o.opened[string(signed)] = declaration
	return declaration, nil
}
