// Package trustdoc reads and writes the container of a trust file: a chain of
// signed roots and one signed bundle. What they mean is for keys/trust to say.
package trustdoc

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/textfile"
)

// Format names the one version of the container.
const Format = "labelseal-trust/1"

// Limits.
const (
	MaxBytes = 128 << 20
	MaxRoots = 1024
	// MaxRootKeys bounds a root's keys, and also its publishers.
	MaxRootKeys = 32
	// MaxRootBytes bounds a root's encoded payload.
	MaxRootBytes = 64 << 10
	// MaxKeys and MaxRecords bound a bundle's two lists.
	MaxKeys    = 1 << 17
	MaxRecords = 1 << 20
	// MaxVersion is the largest integer that every JSON library holds exactly.
	MaxVersion = 1<<53 - 1

	maxSignatures  = 2 * MaxRootKeys // the old root's keys and the new one's
	maxHeaderBytes = 1 << 10
	maxNameBytes   = 256
	// maxTokens is more than a file within the other limits can hold.
	maxTokens = 8 * MaxRoots * maxSignatures
)

// A File is a trust file, not yet verified.
type File struct {
	Format string   `json:"format"`
	Roots  rootList `json:"roots"`
	Bundle JWS      `json:"bundle"`
}

// Parse reads a trust file as an editor or a web server may have left it.
func Parse(data []byte) (File, error) {
	if len(data) > MaxBytes {
		return File{}, fmt.Errorf("more than %d bytes", MaxBytes)
	}
	if !bytes.HasPrefix(data, []byte("{")) { // decoding copies, and the file can be large
		data, _ = textfile.Decode(data) // what does not decode is not JSON either
	}
	if hasLongName(data) {
		return File{}, fmt.Errorf("a member's name has more than %d bytes", maxNameBytes)
	}
	var file File
	err := Unmarshal(data, &file)
	switch {
	case file.Format != Format && (file.Format != "" || err == nil):
		return File{}, fmt.Errorf("its format is not %s", Format)
	case err != nil:
		return File{}, err
	case len(file.Roots) == 0:
		return File{}, errors.New("it has no root")
	}
	return file, nil
}

// hasLongName looks ahead, because the decoder copies a name many times over to
// report it as unknown. Any other fault is left for the decoder to report.
func hasLongName(text []byte) bool {
	in := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))
	for range maxTokens {
		// Within an object, each turn reads a name and the start of its value.
		if within, _ := in.StackIndex(in.StackDepth()); within == '{' && in.PeekKind() == '"' {
			if name, _ := in.ReadValue(); len(name) > maxNameBytes {
				return true
			}
		}
		if _, err := in.ReadToken(); err != nil {
			break
		}
	}
	return false
}

// Unmarshal decodes JSON, and refuses an unknown member: it could be a restriction.
func Unmarshal[T any](data []byte, into *T, options ...json.Options) error {
	return json.Unmarshal(data, into, append(options, json.RejectUnknownMembers(true))...)
}

// Encode returns the file's bytes.
func (f File) Encode() ([]byte, error) {
	f.Format = Format
	data, err := json.Marshal(f, jsontext.WithIndent("  "))
	return append(data, '\n'), err
}

// These lists stop at their limit, since a short element such as {} takes far
// more memory decoded than it does in the file.
type (
	rootList      []JWS
	signatureList []Signature
)

func (l *rootList) UnmarshalJSONFrom(in *jsontext.Decoder) (err error) {
	*l, err = readList[JWS](in, MaxRoots, "roots")
	return err
}

func (l *signatureList) UnmarshalJSONFrom(in *jsontext.Decoder) (err error) {
	*l, err = readList[Signature](in, maxSignatures, "signatures")
	return err
}

func readList[T JWS | Signature](in *jsontext.Decoder, limit int, what string) ([]T, error) {
	if open, err := in.ReadToken(); err != nil || open.Kind() != '[' {
		return nil, fmt.Errorf("want a list of %s", what)
	}
	var list []T
	for in.PeekKind() != ']' {
		if len(list) == limit {
			return nil, fmt.Errorf("more than %d %s", limit, what)
		}
		var element T
		if err := json.UnmarshalDecode(in, &element); err != nil {
			return nil, err
		}
		list = append(list, element)
	}
	_, err := in.ReadToken()
	return list, err
}
