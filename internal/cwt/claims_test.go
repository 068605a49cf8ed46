package cwt

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestDecodeAcceptsOneEncoding(t *testing.T) {
	type claims struct {
		Number uint     `cbor:"1,keyasint"`
		ID     [2]byte  `cbor:"2,keyasint"`
		List   []string `cbor:"3,keyasint"`
	}
	const good = "a3 0107 0242aabb 0380"
	for name, text := range map[string]string{
		"good":              good,
		"missing field":     "a2 0107 0242aabb",
		"long-form integer": "a3 011807 0242aabb 0380",
		"unsorted keys":     "a3 0242aabb 0107 0380",
		"repeated key":      "a4 0107 0107 0242aabb 0380",
		"unknown key":       "a4 0107 0242aabb 0380 0400",
		"short array":       "a3 0107 0241aa 0380",
		"long array":        "a3 0107 0243aabbcc 0380",
		"null list":         "a3 0107 0242aabb 03f6",
		"indefinite list":   "a3 0107 0242aabb 039fff",
		"tagged integer":    "a3 01c107 0242aabb 0380",
		"invalid UTF-8":     "a3 0107 0242aabb 038161ff",
		"trailing byte":     good + "00",
		"null":              "f6",
		"nothing":           "",
	} {
		err := Decode(unhex(t, strings.ReplaceAll(text, " ", "")), new(claims))
		if errors.Is(err, ErrMalformed) == (text == good) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestClockBoundaries(t *testing.T) {
	mark := time.Unix(1800000000, 0)
	if TooEarly(mark.Add(-time.Minute), mark) || !TooEarly(mark.Add(-time.Minute-1), mark) {
		t.Error("a start is not allowed exactly 60 s early")
	}
	if TooLate(mark.Add(61*time.Second-1), mark) || !TooLate(mark.Add(61*time.Second), mark) {
		t.Error("an end is not allowed exactly 60 whole seconds late")
	}
	last := time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
	if !SecondsOf(last).Valid() || SecondsOf(last.Add(time.Second)).Valid() || SecondsOf(time.Unix(-1, 0)).Valid() {
		t.Error("the valid times are not the years 1970 to 9999")
	}
}
