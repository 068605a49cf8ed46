package modeltest

import (
	"slices"
	"time"
)

// A set holds taints, people or sinks, one bit each.
type set uint

const (
	web set = 1 << iota
	mail
	ads
	anyTaint = web | mail | ads
)

const (
	alice set = 1 << iota
	bob
	strangers
	everyone = alice | bob | strangers
)

func (s set) within(other set) bool { return s&^other == 0 }

type label struct {
	top             bool
	taints, readers set
}

var (
	top    = label{top: true}
	bottom = label{readers: everyone}
)

func (l label) join(other label) label {
	if l.top || other.top {
		return top
	}
	return label{taints: l.taints | other.taints, readers: l.readers & other.readers}
}

// A ceiling is what a sink, or one of its arguments, can bear.
type ceiling struct {
	top    bool
	taints set
}

// An owner is an enrolled name, with what its keys may do.
type owner struct {
	name             string
	floor            label
	sinks            set
	removes, adds    set
	keys             []*key
	revokedRevisions []string
}

type key struct {
	owner   *owner
	retires time.Duration
	revoked bool
}

type claim struct {
	signer               *key
	adapter              *owner
	sinks, removes, adds set
	lasting, unlabeled   bool
	expires              time.Duration
	revoked              bool
}

// An origin is one part of one result. With no signer, its label is final.
type origin struct {
	label    label
	absent   bool
	signer   *key
	revision string
}

// A source is an origin, and the sanitizers that its data has been through.
type source struct {
	*origin
	claims []*claim
}

// lasting returns the sources as they stand once their data is read or reused.
func lasting(sources []source) (kept []source) {
	for _, s := range sources {
		claims := slices.DeleteFunc(slices.Clone(s.claims), func(c *claim) bool { return !c.lasting })
		kept = append(kept, source{s.origin, claims})
	}
	return kept
}

type value struct {
	texts   []string
	sources []source
	expires time.Duration
}

type session struct {
	ended   bool
	context []source
	values  []*value
}

// A model is the state of a fleet. Times count from the start of a script.
type model struct {
	now, trustExpires time.Duration
	notes             []source
	approvals         []*approval
	// changes counts the moves of the clock and of the trust file.
	changes int
}

func (m *model) stale() bool { return m.now >= m.trustExpires }

func (m *model) maySign(k *key) bool { return !m.stale() && !k.revoked && m.now < k.retires }

func (o *origin) revoked() bool {
	revisions := o.signer.owner.revokedRevisions
	return o.signer.revoked || slices.Contains(revisions, o.revision) || o.revision == "" && len(revisions) > 0
}

// verify returns the origin of an undamaged seal that arrives now.
func (m *model) verify(signer *key, revision string, signed label) *origin {
	o := &origin{label: signed, signer: signer, revision: revision}
	if !m.maySign(signer) || o.revoked() {
		return &origin{label: top}
	}
	return o
}

// labelAt returns what a source counts as at a sink, now.
func (m *model) labelAt(s source, at *sink) label {
	l := s.label
	if s.signer != nil {
		l = l.join(s.signer.owner.floor)
		if m.stale() || s.revoked() {
			l = top
		}
	}
	for _, c := range s.claims {
		authority := c.signer.owner
		if c.revoked || !m.maySign(c.signer) || m.now >= c.expires || !at.bit.within(c.sinks&authority.sinks) {
			continue
		}
		if l.top && s.absent && c.unlabeled && authority.removes == anyTaint {
			l = label{}
		}
		if !l.top {
			l.taints &^= c.removes & authority.removes
		}
		if !l.top && c.adds.within(authority.adds) {
			l.readers |= c.adds
		}
	}
	return l
}
