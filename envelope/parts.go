package envelope

import (
	"cmp"
	"unicode/utf8"

	"github.com/labelseal/labelseal/internal/cwt"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/lattice"
)

// The claim that lists the parts is written and read here, without reflection:
// it can have a thousand entries, and a label is a union that struct tags
// cannot express.
//
//	parts = [+ [label, content-type, digest]]
//	label = "TOP" / [taints, true / readers]
const (
	partHead  = "\x83"
	pairHead  = "\x82"
	topLabel  = "\x63TOP"
	anyReader = "\xf5" // true

	usualPartBytes = 96
)

// The rules that sealing and parsing share.
var (
	errPartCount   = malformed("a seal covers 1 to %d parts; an empty result is one empty part", MaxParts)
	errContentType = malformed("a content type must be at most %d bytes of UTF-8", maxContentType)
)

func validContentType(s string) bool { return len(s) <= maxContentType && utf8.ValidString(s) }

func encodeParts(parts []Part) ([]byte, error) {
	if len(parts) == 0 {
		return nil, errPartCount
	}
	encoded := cwt.AppendHead(make([]byte, 0, usualPartBytes*len(parts)), cwt.Array, len(parts))
	for _, part := range parts {
		if !validContentType(part.ContentType) {
			return nil, errContentType
		}
		digest := DigestOf(part.Content)
		encoded = appendLabel(append(encoded, partHead...), part.Label)
		encoded = cwt.AppendString(encoded, cwt.Text, cmp.Or(part.ContentType, "application/octet-stream"))
		encoded = cwt.AppendString(encoded, cwt.Bytes, digest[:])
	}
	return encoded, nil
}

func appendLabel(dst []byte, label lattice.Label) []byte {
	taints, stated := label.Taints()
	if !stated {
		return append(dst, topLabel...)
	}
	dst = appendNames(append(dst, pairHead...), taints)
	readers, public := label.Readers()
	if public {
		return append(dst, anyReader...)
	}
	return appendNames(dst, readers)
}

func appendNames(dst []byte, list []string) []byte {
	dst = cwt.AppendHead(dst, cwt.Array, len(list))
	for _, name := range list {
		dst = cwt.AppendString(dst, cwt.Text, name)
	}
	return dst
}

// parseParts accepts only what encodeParts can write, and an empty content type.
func parseParts(encoded []byte) ([]PartClaim, error) {
	r := partsReader{Cursor: encoded, all: string(encoded)}
	count, _ := r.Head(cwt.Array)
	if count == 0 || count > MaxParts {
		return nil, errPartCount
	}
	parts := make([]PartClaim, count)
	for i := range parts {
		var ok bool
		if parts[i], ok = r.part(); !ok {
			return nil, malformed("the claim on part %d does not fit its schema, "+
				"or is not in deterministic encoding", i+1)
		}
		if !validContentType(parts[i].ContentType) {
			return nil, errContentType
		}
	}
	if len(r.Cursor) != 0 {
		return nil, malformed("bytes follow the list of parts")
	}
	return parts, nil
}

// A partsReader cuts its strings from one copy of all that it reads.
type partsReader struct {
	cwt.Cursor
	all string
}

func (r *partsReader) part() (PartClaim, bool) {
	if !r.Skip(partHead) {
		return PartClaim{}, false
	}
	label, hasLabel := r.label()
	contentType, hasType := r.text()
	digest, _ := r.Str(cwt.Bytes)
	if !hasLabel || !hasType || len(digest) != len(Digest{}) {
		return PartClaim{}, false
	}
	return PartClaim{Label: label, ContentType: contentType, Digest: Digest(digest)}, true
}

func (r *partsReader) label() (lattice.Label, bool) {
	if !r.Skip(pairHead) {
		return lattice.Top(), r.Skip(topLabel)
	}
	taints, ok := r.names(make([]string, 0, 8))
	// WithTaints alone would forgive spaces and capitals.
	if !ok || names.CheckAll(taints, names.CheckTag) != nil {
		return lattice.Top(), false
	}
	label, err := lattice.Bottom().WithTaints(taints...)
	if err != nil || r.Skip(anyReader) {
		return label, err == nil
	}
	readers, ok := r.names(taints[:0])
	if !ok {
		return lattice.Top(), false
	}
	label, err = label.OnlyFor(readers...)
	return label, err == nil
}

// names reads a sorted array without repeats into an empty list.
func (r *partsReader) names(list []string) ([]string, bool) {
	count, ok := r.Head(cwt.Array)
	for previous := ""; ok && count > 0; count-- {
		name, found := r.text()
		ok = found && name > previous
		list, previous = append(list, name), name
	}
	return list, ok
}

func (r *partsReader) text() (string, bool) {
	text, ok := r.Str(cwt.Text)
	end := len(r.all) - len(r.Cursor)
	return r.all[end-len(text) : end], ok
}
