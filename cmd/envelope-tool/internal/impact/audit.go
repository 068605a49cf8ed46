package impact

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

const maxLineBytes = 16 << 20

// A Line is a result that arrived, or a call that went out.
type Line struct {
	Time    time.Time      `json:"time"`
	Session string         `json:"session"`
	Tool    string         `json:"tool"`
	ID      string         `json:"id"`
	Outcome engine.Outcome `json:"outcome"`
}

// A record is a line of an audit file.
type record struct {
	Line
	Kind       engine.EventKind `json:"msg"`
	Signer     string           `json:"signer"`
	KeyID      keys.ID          `json:"kid"`
	Revision   string           `json:"revision"`
	Claim      trust.ClaimID    `json:"claim"`
	Seal       trust.ClaimID    `json:"seal"`
	Delegation trust.ClaimID    `json:"delegation"`
	// Carried is nil in the records of earlier releases.
	Carried []flow.Signer `json:"carried"`
	Lost    int           `json:"records"`
}

var wentOut = []engine.Outcome{
	engine.OutcomeAllowed, engine.OutcomePlanned, engine.OutcomeAudited,
	engine.OutcomeApproved, engine.OutcomeConfirmed, engine.OutcomeAsked,
}

// A trail is what the first pass over the files has found.
type trail struct {
	*Target
	// arrived has the first time that each session got the target's data. sealed has that only
	// for a seal or a delegation, which no context remembers.
	arrived, sealed map[string]time.Time
}

// ReadAudit adds the results and the calls in audit files, which may come in any order.
func (r *Report) ReadAudit(t *Target, paths []string) error {
	found := trail{t, map[string]time.Time{}, map[string]time.Time{}}
	_, err := eachRecord(paths, func(line *record) {
		if found.note(line) {
			r.Results = append(r.Results, line.Line)
		}
	})
	if err != nil {
		return err
	}
	r.Unread, err = eachRecord(paths, func(line *record) {
		switch {
		case line.Kind != engine.DecisionEvent || !slices.Contains(wentOut, line.Outcome):
		case found.ledTo(line):
			r.Calls = append(r.Calls, line.Line)
		case line.Carried == nil:
			r.Untraced++
		}
	})
	byTime := func(a, b Line) int { return a.Time.Compare(b.Time) }
	slices.SortStableFunc(r.Results, byTime)
	slices.SortStableFunc(r.Calls, byTime)
	return err
}

// note reports whether line is a result of the target's. With no signer, its key is only claimed.
func (t trail) note(line *record) bool {
	if line.Kind != engine.IngestEvent || line.Signer == "" {
		return false
	}
	if t.claims[line.Seal] || t.claims[line.Delegation] {
		keepEarliest(t.sealed, line)
	} else if !t.is(flow.Signer{KeyID: line.KeyID, Revision: line.Revision, Claim: line.Claim}) {
		return false
	}
	keepEarliest(t.arrived, line)
	return true
}

// hasKeyOf is for an approved call's record, which names the approver and not the key.
func (t *Target) hasKeyOf(name string) bool {
	for id := range t.keys {
		if key, enrolled := t.bundle.Key(id); enrolled && key.Name == name {
			return true
		}
	}
	return false
}

func keepEarliest(times map[string]time.Time, line *record) {
	if first, seen := times[line.Session]; !seen || line.Time.Before(first) {
		times[line.Session] = line.Time
	}
}

func (t trail) ledTo(call *record) bool {
	since := t.sealed
	if call.Carried == nil {
		since = t.arrived
	}
	first, seen := since[call.Session]
	approved := call.Outcome == engine.OutcomeApproved && (t.claims[call.Claim] || t.hasKeyOf(call.Signer))
	return approved || seen && !call.Time.Before(first) || slices.ContainsFunc(call.Carried, t.is)
}

func eachRecord(paths []string, visit func(*record)) (unread int, err error) {
	for _, path := range paths {
		lost, err := eachRecordIn(path, visit)
		if err != nil {
			return 0, fmt.Errorf("the audit file %s: %w", path, err)
		}
		unread += lost
	}
	return unread, nil
}

func eachRecordIn(path string, visit func(*record)) (unread int, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return 0, errors.New("it is read twice, so it must be a plain file")
	}
	lines, read := bufio.NewScanner(file), 0
	lines.Buffer(nil, maxLineBytes)
	for lines.Scan() {
		var line record
		text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if json.Unmarshal(text, &line) == nil && line.Kind != "" {
			read, unread = read+1, unread+line.Lost
			visit(&line)
		} else if len(text) != 0 {
			unread++
		}
	}
	if read == 0 && unread != 0 {
		return 0, errors.New("none of its lines is an audit record; is it compressed?")
	}
	return unread, lines.Err()
}
