package engine

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/terminal"
)

// Stored approvals are signed over the bytes that this file makes, so those
// bytes are frozen. None of them comes from a message. To cover something new,
// add bytes only for the denials that have it.

// argumentsDigest covers all that a call would send. The order of members and
// white space do not count, as a model that retries may change them. Numbers
// count as they are written, so that no rounding can hide a change.
func argumentsDigest(arguments []byte, attached []Part, attachedAs []string) [sha256.Size]byte {
	ordered := jsontext.Value(bytes.Clone(arguments))
	if ordered.Format(jsontext.ReorderRawObjects(true)) != nil {
		ordered = arguments
	}
	summary := fmt.Appendf(nil, "%s", envelope.DigestOf(ordered))
	for _, part := range attached {
		summary = fmt.Appendf(summary, " %q %s", part.ContentType, envelope.DigestOf(part.Content))
	}
	for _, argument := range attachedAs {
		summary = fmt.Appendf(summary, " as %q", argument)
	}
	return sha256.Sum256(summary)
}

// sourcesDigest covers all that is wrong with a call, and not only the first
// reason, so that anything new or worse voids an approval.
func sourcesDigest(denial *Denial, epoch string, problemIDs map[string]string, scope string) [sha256.Size]byte {
	var faults []string
	for _, o := range denial.Offenders {
		faults = append(faults, fmt.Sprintf("%q %t", []string{
			o.Tool,
			o.KeyID.String(),
			o.Revision,
			o.Label.String(),
			string(o.Why),
			string(o.Reason),
			o.Argument,
			offenceID(&o),
		}, o.ByReference))
	}
	slices.Sort(faults)
	var problems []string
	for _, text := range denial.Problems {
		problems = append(problems, cmp.Or(problemIDs[text], text))
	}
	summary := fmt.Appendf(nil, "%q %q %q %q", epoch, denial.Value, slices.Compact(faults), problems)
	if scope != "" {
		summary = fmt.Appendf(summary, " in %q", scope)
	}
	return sha256.Sum256(summary)
}

// offenceID encodes what does not fit about a source. It reads like English
// because the first release signed its message. Nobody is shown it.
func offenceID(o *flow.Offender) string {
	var faults []string
	if o.Reason == Top {
		faults = append(faults, fmt.Sprintf("is TOP (%s)", string(o.Why)))
	}
	if len(o.Taints) != 0 {
		faults = append(faults, "brought the taint "+strings.Join(o.Taints, ", "))
	}
	if slices.Equal(o.HiddenFrom, []string{capability.Everyone}) {
		faults = append(faults, "may not be read by everyone")
	} else if len(o.HiddenFrom) != 0 {
		faults = append(faults, fmt.Sprintf("may not be read by %q", o.HiddenFrom))
	}
	for _, c := range o.RefusedClaims {
		faults = append(faults, fmt.Sprintf("declaration %s does not hold here (%s)", c.ID, string(c.Reason)))
	}
	if o.ActedOn {
		faults = append(faults, fmt.Sprintf("acted on %q %q", o.Stored.Store, o.Stored.Entry))
	}
	return terminal.Escape(strings.Join(faults, "; "))
}

// reviewKey leaves out the denial's id, so that a retry finds the same record.
func reviewKey(subject capability.Subject) store.Key {
	summary := fmt.Appendf(nil, "%q %q %q %x %x",
		subject.Session, subject.Sink, subject.Reason, subject.Arguments, subject.Sources)
	return store.Key{Kind: reviewKind, ID: envelope.DigestOf(summary).String()}
}
