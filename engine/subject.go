package engine

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
)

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
func sourcesDigest(denial *Denial, epoch string) [sha256.Size]byte {
	var faults []string
	for _, o := range denial.Offenders {
		faults = append(faults, fmt.Sprintf("%q %t", []string{
			o.Tool, o.KeyID.String(), o.Revision, o.Label.String(), string(o.Why), string(o.Reason), o.Argument, o.Offence(),
		}, o.ByReference))
	}
	slices.Sort(faults)
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", epoch, denial.Value, slices.Compact(faults), denial.Problems))
}

// reviewKey leaves out the denial's id, so that a retry finds the same record.
func reviewKey(subject capability.Subject) store.Key {
	summary := fmt.Appendf(nil, "%q %q %q %x %x", subject.Session, subject.Sink, subject.Reason, subject.Arguments, subject.Sources)
	return store.Key{Kind: reviewKind, ID: envelope.DigestOf(summary).String()}
}
