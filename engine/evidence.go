package engine

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/overlap"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/lazy"
)

const (
	// readKind is followed by the session's epoch. Its ids sort by time.
	readKind = "read/"
	// Of one result, keptBytes are kept. A denial searches the latest searchedResults.
	keptBytes, searchedResults = 512 << 10, 256
	// A review shows evidenceBytes of each of so many results of so many tools.
	evidenceBytes, evidenceResults, evidenceTools = 8 << 10, 3, 8
)

// Evidence is the text of a result that offends. It is an outsider's, so show it only as text, and
// never to a model. An approver's signature does not cover it.
type Evidence struct {
	Tool string `json:"tool"`
	// Text is empty if none was kept: it was private, too old, or read in another session, or there
	// was no room. JSON has its escapes undone. Omitted counts the bytes that "[…]" stands for.
	Text    string `json:"text"`
	Omitted int    `json:"omitted,omitzero"`
	// Shared is empty if no text is shared. The result may have steered the call all the same.
	Shared []Shared `json:"shared,omitempty"`
	// Others counts the tool's other results that offend, and are not shown. None shares more.
	Others int `json:"others,omitzero"`
}

// Shared is a stretch that stands both in a top-level argument and in the text of some [Evidence].
type Shared struct {
	Argument string `json:"argument"`
	Text     string `json:"text"`
}

// A readText is a result's text, kept in case a person is asked about a later call.
type readText struct {
	// Sources begins with the result's own. Those that it inherits follow.
	Sources flow.Sources `json:"sources"`
	Text    string       `json:"text"`
	Omitted int          `json:"omitted,omitzero"`

	// tool is the one that returned the text.
	tool   string
	shared []overlap.Stretch
}

// keepText keeps what the model has read, if that is an outsider's text and a sink that appeals
// would not tolerate it. Nothing depends on evidence, so a failure only leaves it missing.
func (s *Session) keepText(ctx context.Context, h *held, read flow.Sources) {
	e := s.engine
	m := e.moment()
	if h.size() == 0 || m.policy.Unappealed.ToleratesTop() || m.policy.Unappealed.AdmitsFor(m.Join(read), nil) ||
		slices.ContainsFunc(read, m.isSecretFile) {
		return
	}
	s.mutex.Lock()
	epoch, lost := s.epoch, s.lost
	s.mutex.Unlock()
	kept, now := e.textOf(h), e.config.Now()
	kept.Sources = read.Reworked()
	// An agent that polls would otherwise pay a write each time, and crowd out its other texts.
	sum := kept.sum(epoch, now.Truncate(e.config.ValueTTL/12))
	slot := &e.keptLately[sum%uint64(len(e.keptLately))]
	if lost || slot.Load() == sum {
		return
	}
	key := store.Key{Kind: readKind + epoch, ID: record.NewID(fmt.Sprintf("%016x", now.UnixNano()))}
	stored, err := record.New(kept, now.Add(e.config.ValueTTL))
	if err == nil && e.quota.ChargeSpare(ctx, epoch, stored) == nil && e.db.Insert(ctx, key, stored) == nil {
		slot.Store(sum)
	}
}

var sumSeed = maphash.MakeSeed()

// sum is the same if a session gets the same text from the same sources in the same period.
func (t *readText) sum(epoch string, period time.Time) uint64 {
	sources := slices.Clone(t.Sources)
	for i := range sources {
		sources[i].Origin.Result = ""
	}
	from, _ := json.Marshal(sources) // as in the record
	return maphash.Comparable(sumSeed, [...]string{epoch, period.String(), string(from), t.Text})
}

// isSecretFile reports whether a source is a path that not everyone may read. A runtime that finds
// such a file in a result only raises its label, so the readers of such paths count too.
func (m moment) isSecretFile(s flow.Source) bool {
	readers, public := s.Label.Readers()
	for _, stored := range m.policy.Stores {
		for _, path := range stored.Paths {
			if few, _ := path.Label.Readers(); s.Rule == "" && len(few) != 0 && slices.Equal(few, readers) {
				return true
			}
		}
	}
	return s.Origin.Stored.Pattern != "" && !public
}

var jsonEscapes = lazy.Regexp(`(\\u....|\\.)+`)

func (e *Engine) textOf(h *held) *readText {
	text, omitted := []byte(e.documentOf(h)), 0
	if text == nil {
		for _, part := range h.Parts {
			if utf8.Valid(part.data) {
				text = append(text, part.data...)
			} else {
				text, omitted = append(text, overlap.Gap...), omitted+part.Size
			}
		}
	}
	// A model copies what an escape stands for.
	if bytes.Contains(text, []byte{'\\'}) && jsontext.Value(text).IsValid() {
		text = jsonEscapes().ReplaceAllFunc(text, func(escapes []byte) []byte {
			plain, _ := jsontext.AppendUnquote(nil, fmt.Appendf(nil, `"%s"`, escapes))
			return plain
		})
	}
	kept, cut := overlap.Cut(string(text), nil, keptBytes)
	return &readText{tool: h.Origin.Tool, Text: kept, Omitted: omitted + cut}
}

// evidence returns the text behind a denial: first the results that share some with the arguments.
func (d *decision) evidence(ctx context.Context) (all []Evidence) {
	texts := d.offendingTexts(ctx)
	if texts == nil {
		return nil
	}
	index := overlap.NewIndex(d.arguments.json)
	for _, t := range texts {
		t.shared = index.Find(t.Text)
	}
	slices.SortStableFunc(texts, func(a, b *readText) int { return b.sharedBytes() - a.sharedBytes() })
	for _, missing := range d.denial.noEvidence() {
		for _, one := range d.evidenceOf(missing.Tool, texts) {
			// One result can carry the sources of several tools.
			if !slices.ContainsFunc(all, func(e Evidence) bool { return e.Tool == one.Tool && e.Text == one.Text }) {
				all = append(all, one)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Evidence) int {
		return cmp.Or(min(len(b.Shared), 1)-min(len(a.Shared), 1), min(len(b.Text), 1)-min(len(a.Text), 1))
	})
	return all
}

// noEvidence returns an entry with no text for each tool that offends.
func (d *Denial) noEvidence() (missing []Evidence) {
	for _, o := range d.Offenders {
		listed := slices.ContainsFunc(missing, func(e Evidence) bool { return e.Tool == o.Tool })
		if o.Tool != "" && d.Value == "" && !listed && len(missing) < evidenceTools {
			missing = append(missing, Evidence{Tool: o.Tool})
		}
	}
	return missing
}

// offendingTexts returns what the call passes by reference and what the model has read, latest
// first. Each keeps only its sources that offend.
func (d *decision) offendingTexts(ctx context.Context) (texts []*readText) {
	e := d.session.engine
	for _, ref := range d.arguments.references {
		if sources := d.offending(ref.value.sources(), true); sources != nil && len(texts) < searchedResults {
			texts = append(texts, e.textOf(ref.value))
			texts[len(texts)-1].Sources = sources
		}
	}
	kind := readKind + d.current.Epoch
	ids, _ := e.db.List(ctx, kind)
	slices.SortFunc(ids, func(a, b string) int { return strings.Compare(b, a) })
	// What was read after the call was written did not shape it, and may have fewer readers.
	later := func(s flow.Source) bool { return !d.current.Context.Covers(&s) }
	for _, id := range ids[:min(len(ids), searchedResults)] {
		t, _ := record.Get[readText](ctx, e.db, store.Key{Kind: kind, ID: id})
		if t != nil && len(t.Sources) != 0 && !slices.ContainsFunc(t.Sources, later) {
			t.tool = t.Sources[0].Origin.Tool
			if t.Sources = d.offending(t.Sources, false); t.Sources != nil {
				texts = append(texts, t)
			}
		}
	}
	return texts
}

// offending goes by tool and label, since a context has one source for many results.
func (d *decision) offending(sources flow.Sources, byReference bool) (found flow.Sources) {
	for _, s := range sources {
		label, _ := d.moment.LabelOf(&s)
		if slices.ContainsFunc(d.denial.Offenders, func(o flow.Offender) bool {
			return o.Tool == s.Origin.Tool && o.ByReference == byReference && !o.ActedOn &&
				(o.Label == label || slices.ContainsFunc(o.Taints, label.HasTaint))
		}) {
			found = append(found, s)
		}
	}
	return found
}

// evidenceOf returns the tool's results that share the most, or else its latest.
func (d *decision) evidenceOf(tool string, texts []*readText) (shown []Evidence) {
	kept, others := map[string]bool{}, 0
	for _, t := range texts {
		if !slices.ContainsFunc(t.Sources, func(s flow.Source) bool { return s.Origin.Tool == tool }) {
			continue
		}
		for _, s := range t.Sources {
			kept[s.Origin.Result] = true
		}
		one := t.evidence(cmp.Or(t.tool, tool))
		if slices.ContainsFunc(shown, func(e Evidence) bool { return e.Text == one.Text }) {
			continue
		}
		if shown == nil || one.Shared != nil && len(shown) < evidenceResults {
			shown = append(shown, one)
		} else {
			others++
		}
	}
	if shown != nil {
		shown[len(shown)-1].Others = others
	}
	lost := func(o flow.Offender) bool { return o.Tool == tool && !kept[o.Result] }
	if slices.ContainsFunc(d.denial.Offenders, lost) {
		shown = append(shown, Evidence{Tool: tool})
	}
	return shown
}

func (t *readText) sharedBytes() (sum int) {
	for _, s := range t.shared {
		sum += len(s.Text)
	}
	return sum
}

func (t *readText) evidence(tool string) Evidence {
	stretches := slices.Clone(t.shared)
	text, cut := overlap.Cut(t.Text, stretches, evidenceBytes)
	evidence := Evidence{Tool: tool, Text: text, Omitted: t.Omitted + cut}
	for _, s := range stretches {
		evidence.Shared = append(evidence.Shared, Shared{s.Argument, s.Text})
	}
	return evidence
}
