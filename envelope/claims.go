package envelope

import (
	"fmt"
	"unicode/utf8"

	"github.com/fxamacker/cbor/v2"

	"github.com/labelseal/labelseal/internal/cwt"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/nonce"
)

// claims is the signed payload of a seal. An optional claim that is present
// but empty does not re-encode to itself, and so is refused.
type claims struct {
	Tool       string            `cbor:"2,keyasint"`
	Expires    cwt.Seconds       `cbor:"4,keyasint"`
	Issued     cwt.Seconds       `cbor:"6,keyasint"`
	ID         ID                `cbor:"7,keyasint"`
	Nonce      []byte            `cbor:"10,keyasint,omitempty"`
	Parts      cbor.RawMessage   `cbor:"-65537,keyasint"` // see parseParts
	Request    *Digest           `cbor:"-65538,keyasint,omitempty"`
	Revision   string            `cbor:"-65539,keyasint,omitempty"`
	Status     *int              `cbor:"-65540,keyasint,omitempty"`
	Sanitized  *sanitizedClaim   `cbor:"-65541,keyasint,omitempty"`
	Notes      map[string]string `cbor:"-65542,keyasint,omitempty"`
	Receiver   string            `cbor:"-65555,keyasint,omitempty"`
	Sources    []sourceClaim     `cbor:"-65556,keyasint,omitempty"`
	Delegation []byte            `cbor:"-65557,keyasint,omitempty"`
}

type sanitizedClaim struct {
	_           struct{} `cbor:",toarray"`
	Declaration []byte
	Inputs      []Digest
}

// check holds the rules that the types cannot. Sealing and parsing share it,
// so that a Sealer makes nothing that a verifier would call malformed.
func (c *claims) check() error {
	switch {
	case names.CheckTool(c.Tool) != nil:
		return malformed("the tool must be 1 to %d of A-Z a-z 0-9 . _ : / -", names.MaxTool)
	case c.Receiver != "" && names.CheckTool(c.Receiver) != nil:
		return malformed("the receiver must be spelled like a tool")
	case !c.Issued.Valid() || !c.Expires.Valid():
		return malformed("a time is outside the years 1970 to 9999")
	case len(c.Nonce) != 0 && !nonce.Valid(c.Nonce):
		return malformed("the nonce must be %d to %d bytes", nonce.Min, nonce.Max)
	case c.Revision != "" && names.CheckRevision(c.Revision) != nil:
		return malformed("the revision must be at most %d bytes of UTF-8", names.MaxRevision)
	case c.Sanitized != nil &&
		(len(c.Sanitized.Declaration) == 0 || len(c.Sanitized.Inputs) == 0 || len(c.Sanitized.Inputs) > MaxParts):
		return malformed("a sanitizer's output needs a declaration and 1 to %d inputs", MaxParts)
	case len(c.Notes) > maxNotes:
		return malformed("a seal holds at most %d notes", maxNotes)
	}
	for name, note := range c.Notes {
		if !utf8.ValidString(name) || !utf8.ValidString(note) {
			return malformed("notes must be UTF-8")
		}
	}
	return checkSources(c.Sources)
}

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
}
