package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/quota"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/pointer"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// ErrQuotaExceeded reports a session that holds [Config.MaxHeldBytes] already.
// Its text is safe to show to a model.
var ErrQuotaExceeded = quota.ErrExceeded

// partSeparator comes between a value's id and the number of one of its parts.
const partSeparator = "."

// held is a value as it is stored: a line of JSON, and then each part's bytes.
type held struct {
	Origin flow.Origin `json:"origin"`
	// Reason is why the parts that are TOP are so.
	Reason verify.Reason `json:"reason,omitempty"`
	Parts  []heldPart    `json:"parts"`
	Status *int          `json:"status,omitzero"`
	// Inherited holds the sources of all that went into the value.
	Inherited flow.Sources `json:"inherited"`
	// Usable is false while the value waits for a person.
	Usable bool `json:"usable"`
	// Fields is the digest of the policy's fields, if they apply: it came in one part, and is no error.
	Fields string `json:"fields,omitempty"`
	// Approved says that what is TOP in it may reach the user: a person let it in, or their model
	// has read it already. LeftOut says that it has lost some items.
	Approved bool `json:"approved,omitzero"`
	LeftOut  bool `json:"left_out,omitzero"`

	// id is that of the whole value, once it has been fetched.
	id string
	// fragment says that a pointer found it in another value, and failed that it has just arrived as an error.
	fragment, failed bool
	// madeToBeRead says that it has just arrived from a sanitizer whose declaration is lasting.
	madeToBeRead bool
}

type heldPart struct {
	Label       lattice.Label `json:"label"`
	ContentType string        `json:"content_type"`
	Size        int           `json:"size"`
	// Stated, if set, holds the labels that Label is the join of.
	Stated []rule.StatedLabel `json:"stated,omitempty"`
	data   []byte
}

func newHeldPart(label lattice.Label, contentType string, data []byte) heldPart {
	return heldPart{Label: label, ContentType: strings.ToValidUTF8(contentType, "\ufffd"), Size: len(data), data: data}
}

func (h *held) ownSource(stated rule.StatedLabel) flow.Source {
	own := flow.Source{Origin: h.Origin, Label: stated.Label, Rule: stated.Rule}
	if own.Rule == "" {
		own.Origin.User = ""
	}
	if own.Label.IsTop() {
		own.Reason = cmp.Or(h.Reason, verify.DeclaredTop)
	}
	return own
}

func (h *held) ownSources(part heldPart) (own flow.Sources) {
	if len(part.Stated) == 0 {
		return flow.Sources{h.ownSource(rule.StatedLabel{Label: part.Label})}
	}
	for _, stated := range part.Stated {
		own = append(own, h.ownSource(stated))
	}
	return own
}

func (h *held) sources() flow.Sources {
	var all flow.Sources
	for _, part := range h.Parts {
		all = all.With(h.ownSources(part)...)
	}
	return all.With(h.Inherited...)
}

// stated returns what the policy stated of a value that has Fields.
func (h *held) stated() *rule.Stated {
	return &rule.Stated{Labels: h.Parts[0].Stated, Fields: h.Fields, User: h.Origin.User}
}

func (h *held) size() (size int) {
	for _, part := range h.Parts {
		size += part.Size
	}
	return size
}

// parts shares its bytes with the store, so they must not leave the engine.
func (h *held) parts() []Part {
	parts := make([]Part, len(h.Parts))
	for i, part := range h.Parts {
		parts[i] = Part{ContentType: part.ContentType, Content: part.data}
	}
	return parts
}

func (h *held) copyOfParts() []Part {
	parts := h.parts()
	for i := range parts {
		parts[i].Content = bytes.Clone(parts[i].Content)
	}
	return parts
}

func (h *held) value(id string) Value {
	whole := Value{ID: id}
	whole.Label, whole.Reason = h.sources().Label()
	inherited, inheritedReason := h.Inherited.Label()
	for i, part := range h.Parts {
		alone := Value{ID: id + partSeparator + strconv.Itoa(i+1), Label: part.Label.Join(inherited)}
		if alone.Label.IsTop() {
			own := h.ownSource(rule.StatedLabel{Label: part.Label})
			alone.Reason = cmp.Or(own.Reason, inheritedReason, verify.TooLarge)
		}
		whole.Parts = append(whole.Parts, alone)
	}
	return whole
}

func (h *held) record(expires time.Time) (store.Record, error) {
	header, err := record.Encode(h)
	pieces := [][]byte{header, {'\n'}}
	for _, part := range h.Parts {
		pieces = append(pieces, part.data)
	}
	return store.NewRecord(bytes.Join(pieces, nil), expires), err
}

func decodeHeld(data []byte) (*held, error) {
	damaged := errors.New("a held value is damaged")
	header, rest, _ := bytes.Cut(data, []byte{'\n'})
	h, err := record.Decode[held](header)
	if err != nil {
		return nil, err
	}
	for i, part := range h.Parts {
		if part.Size < 0 || part.Size > len(rest) {
			return nil, damaged
		}
		h.Parts[i].data, rest = rest[:part.Size], rest[part.Size:]
	}
	if len(h.Parts) == 0 || h.Inherited == nil || len(rest) != 0 {
		return nil, damaged
	}
	return h, nil
}

func valueKey(epoch, id string) store.Key { return store.Key{Kind: valueKind + epoch, ID: id} }

func (e *Engine) hold(ctx context.Context, epoch, id string, h *held) (Value, error) {
	if h.size() > e.config.MaxBytes {
		return Value{}, fmt.Errorf("%w: a held value may have %d bytes", verify.TooLarge, e.config.MaxBytes)
	}
	ttl := e.config.ValueTTL
	if !h.Usable {
		ttl += reviewTTL
	}
	stored, err := h.record(e.config.Now().Add(ttl))
	if err == nil {
		err = e.quota.Charge(ctx, epoch, stored)
	}
	if err == nil {
		err = e.db.Insert(ctx, valueKey(epoch, id), stored)
	}
	if err != nil {
		return Value{}, err
	}
	return h.value(id), nil
}

func wholeID(id string) string {
	whole, _, _ := strings.Cut(id, partSeparator)
	return whole
}

func (e *Engine) fetchWhole(ctx context.Context, epoch, id string) (*held, error) {
	if names.CheckKeyName(id) != nil {
		return nil, UnknownValue
	}
	stored, err := e.db.Get(ctx, valueKey(epoch, id))
	if err != nil {
		return nil, databaseFailure(err)
	}
	if !stored.Live(e.config.Now()) {
		return nil, UnknownValue
	}
	h, err := decodeHeld(stored.Data)
	if err != nil {
		return nil, databaseFailure(err)
	}
	h.id = id
	return h, nil
}

// named returns the value, or the one part of it that id names.
func (h *held) named(id string) (*held, error) {
	_, number, onePart := strings.Cut(id, partSeparator)
	if !onePart {
		return h, nil
	}
	n, isNumber := pointer.Index(number)
	if !isNumber || n < 1 || n > len(h.Parts) {
		return nil, UnknownValue
	}
	alone := *h
	alone.Parts = h.Parts[n-1 : n]
	if len(h.Parts) > 1 {
		// The status speaks of the other parts too, and a sanitizer of its whole output.
		alone.Status, alone.Inherited = nil, h.Inherited.Reworked()
	}
	return &alone, nil
}

// fetchUsable returns a value, or one part of it.
func (s *Session) fetchUsable(ctx context.Context, epoch, id string) (*held, error) {
	whole, err := s.engine.fetchWhole(ctx, epoch, wholeID(id))
	if err != nil {
		return nil, err
	}
	if !whole.Usable {
		return nil, fmt.Errorf("%w: the value waits for a person's approval", ErrQuarantined)
	}
	if err := s.mayUse(ctx, whole); err != nil {
		return nil, err
	}
	return whole.named(id)
}

func (e *Engine) makeUsable(ctx context.Context, key store.Key) error {
	return e.db.Update(ctx, key, func(stored store.Record) (store.Record, error) {
		if stored.Version == 0 {
			return stored, nil // its session has ended
		}
		value, err := decodeHeld(stored.Data)
		if err != nil {
			return stored, err
		}
		value.Usable, value.Approved = true, true
		return value.record(e.config.Now().Add(e.config.ValueTTL))
	})
}

// keepValuesUntil makes values last as long as a review of a call that refers
// to them. The approved call could not be made again without them.
func (e *Engine) keepValuesUntil(ctx context.Context, epoch string, ids []string, expires time.Time) error {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		key := valueKey(epoch, id)
		old, err := e.db.Get(ctx, key)
		if err != nil {
			return databaseFailure(err)
		}
		if old.Version == 0 || expires.Sub(old.Expires) < time.Second {
			continue // a database may round an expiry down
		}
		if _, err := decodeHeld(old.Data); err != nil {
			return databaseFailure(err)
		}
		kept := store.NewRecord(old.Data, expires)
		if err := e.quota.Charge(ctx, epoch, kept); err != nil {
			return err
		}
		// If the swap is lost, another caller has extended the value for a review too, or has ended
		// the session.
		if _, err := e.db.Swap(ctx, key, old.Version, kept); err != nil {
			return databaseFailure(err)
		}
	}
	return nil
}

// discardValues deletes the content that an ended session leaves: its values and its reviews.
func (e *Engine) discardValues(ctx context.Context, epoch string) error {
	e.documents.forget(epoch)
	for _, kind := range []string{valueKind, callKind, consentKind, readKind} {
		if err := e.db.RemoveAll(ctx, kind+epoch); err != nil {
			return err
		}
	}
	return cmp.Or(e.db.Remove(ctx, plansKey(epoch)), e.discardReviews(ctx, epoch))
}
