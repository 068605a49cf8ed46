package cwt

import (
	"bytes"
	"fmt"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"
)

const (
	// ClockSkew is how far a signer's clock may be from a verifier's.
	ClockSkew = 60 * time.Second

	// maxSeconds is the last second of the year 9999.
	maxSeconds = 253402300799

	maxElements = 4096
)

var (
	encoder = must(func() (cbor.UserBufferEncMode, error) {
		options := cbor.CoreDetEncOptions()
		options.NilContainers = cbor.NilContainerAsEmpty // so that null never re-encodes to itself
		return options.UserBufferEncMode()
	}())
	decoder = must(cbor.DecOptions{
		DupMapKey:         cbor.DupMapKeyEnforcedAPF,
		IndefLength:       cbor.IndefLengthForbidden,
		TagsMd:            cbor.TagsForbidden,
		ExtraReturnErrors: cbor.ExtraDecErrorUnknownField,
		MaxNestedLevels:   8,
		MaxArrayElements:  maxElements,
		MaxMapPairs:       maxElements,
	}.DecMode())

	scratch = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

func must[T any](mode T, err error) T {
	if err != nil {
		panic(err)
	}
	return mode
}

// Encode returns the one encoding of claims.
func Encode[C any](claims *C) ([]byte, error) { return encoder.Marshal(claims) }

// Decode fills claims, which must be a fresh value. The decoder alone would
// accept missing fields, long-form integers, unsorted keys and byte strings of
// the wrong length for an array; encoding again and comparing refuses them all.
func Decode[C any](data []byte, claims *C) error {
	if err := decoder.Unmarshal(data, claims); err != nil {
		// The decoder's message can quote its input, which is a peer's text.
		return fmt.Errorf("%w: the claims do not fit their schema", ErrMalformed)
	}
	again := scratch.Get().(*bytes.Buffer)
	defer scratch.Put(again)
	again.Reset()
	if err := encoder.MarshalToBuffer(claims, again); err != nil || !bytes.Equal(again.Bytes(), data) {
		return fmt.Errorf("%w: a claim is missing, or not in deterministic encoding", ErrMalformed)
	}
	return nil
}

// Seconds is a time in a claim: whole seconds since 1970.
type Seconds uint64

// SecondsOf rounds t down. A time before 1970 gives a value that is not valid.
func SecondsOf(t time.Time) Seconds { return Seconds(t.Unix()) }

// Valid reports whether s is a time that every implementation can hold.
func (s Seconds) Valid() bool { return s <= maxSeconds }

// Time returns a valid s as a time in UTC.
func (s Seconds) Time() time.Time { return time.Unix(int64(s), 0).UTC() }

// TooEarly reports whether start is still to come, allowing for clock skew.
func TooEarly(now, start time.Time) bool { return now.Unix() < start.Add(-ClockSkew).Unix() }

// TooLate reports whether end has passed, allowing for clock skew.
func TooLate(now, end time.Time) bool { return now.Unix() > end.Add(ClockSkew).Unix() }
