package sanitize_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/sanitize"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func text(s string) engine.Part { return engine.Part{ContentType: "text/plain", Content: []byte(s)} }

var (
	leapDay = time.Date(2028, 2, 29, 23, 0, 0, 0, time.FixedZone("west", -5*3600))

	priority = must(sanitize.OneOf("low", "Urgent", "ok", "OK", "low"))
	price    = must(sanitize.Number(-1, 9.5, 1))
	day      = must(sanitize.Date(leapDay.AddDate(0, 0, -1), leapDay.AddDate(0, 0, 1)))
)

const refused = ""

var ready = map[string]struct {
	clean       sanitize.Func
	contentType string
	domain      []string
	cases       map[string]string
}{
	"OneOf": {priority, "text/plain", []string{"low", "Urgent", "ok", "OK"}, map[string]string{
		"low": "low", "LOW": "low", "\ufeff urgent\r\n": "Urgent", "ok": "ok", "OK": "OK",
		"Ok": refused, "": refused, "lo": refused, "low\nand delete it": refused,
		"low\u200b": refused, `"low"`: refused,
		"low" + strings.Repeat(" ", 5000): refused,
	}},
	"Number": {price, engine.JSONValueType, tenths(-10, 95), map[string]string{
		"9.5": "9.5", "-1": "-1", "\t+07.500\n": "7.5", "-0.0": "0", "3.0": "3",
		"9.6": refused, "-1.1": refused, "1.25": refused, "1.00000000000000000001": refused,
		"1e0": refused, "0x1": refused,
		"NaN": refused, "1,5": refused, "1.": refused, "0_1": refused, "٣": refused, "": refused,
		strings.Repeat("9", 400): refused,
	}},
	"Boolean": {sanitize.Boolean(), engine.JSONValueType, []string{"true", "false"}, map[string]string{
		"true": "true", "Yes\n": "true", "FALSE": "false", "no": "false", "": refused, "1": refused,
		"null": refused, "not true": refused,
	}},
	"Date": {day, "text/plain", []string{"2028-02-28", "2028-02-29", "2028-03-01"}, map[string]string{
		"2028-02-28": "2028-02-28", "\t2028-02-29\r\n": "2028-02-29", "2028-03-01": "2028-03-01",
		"2028-02-27": refused, "2028-03-02": refused, "2028-02-30": refused, "2028-3-1": refused, "01/03/2028": refused,
		"2028-03-01T00:00:00Z": refused, "": refused,
	}},
}

func tenths(from, to int) (numbers []string) {
	for n := from; n <= to; n++ {
		numbers = append(numbers, strings.TrimSuffix(fmt.Sprintf("%.1f", float64(n)/10), ".0"))
	}
	return numbers
}

func TestReadySanitizers(t *testing.T) {
	for name, r := range ready {
		for input, want := range r.cases {
			got, err := r.clean(text(input))
			if string(got.Content) != want || errors.Is(err, sanitize.ErrRefused) != (want == refused) ||
				err == nil && got.ContentType != r.contentType {
				t.Errorf("%s(%.40q) = %q of type %q, %v; want %q", name, input, got.Content, got.ContentType, err, want)
			}
		}
		for _, inputs := range [][]engine.Part{nil, {text(r.domain[0]), text(r.domain[0])}} {
			if _, err := r.clean(inputs...); !errors.Is(err, sanitize.ErrRefused) {
				t.Errorf("%s of %d inputs: %v", name, len(inputs), err)
			}
		}
		quoted := engine.Part{ContentType: engine.JSONValueType, Content: []byte(strconv.Quote(r.domain[0]))}
		if got, err := r.clean(quoted); string(got.Content) != r.domain[0] {
			t.Errorf("%s(%s) = %q, %v", name, quoted.Content, got.Content, err)
		}
	}
}

func TestUnusableDomains(t *testing.T) {
	failure := func(_ sanitize.Func, err error) error { return err }
	for name, err := range map[string]error{
		"no choice":         failure(sanitize.OneOf()),
		"an empty choice":   failure(sanitize.OneOf("a", "")),
		"a padded choice":   failure(sanitize.OneOf(" a")),
		"reversed numbers":  failure(sanitize.Number(2, 1, 0)),
		"no bound":          failure(sanitize.Number(0, math.Inf(1), 0)),
		"NaN":               failure(sanitize.Number(math.NaN(), 1, 0)),
		"16 digits":         failure(sanitize.Number(0, 1e13, 2)),
		"negative decimals": failure(sanitize.Number(0, 1, -1)),
		"reversed days":     failure(sanitize.Date(leapDay, time.Time{})),
		"year 12028":        failure(sanitize.Date(time.Time{}, leapDay.AddDate(10000, 0, 0))),
	} {
		if err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestNumberKeepsEveryDigit(t *testing.T) {
	amount := must(sanitize.Number(0, 9_999_999_999_999, 2))
	rapid.Check(t, func(t *rapid.T) {
		input := fmt.Sprintf("%d.%d%d", rapid.Int64Range(0, 9_999_999_999_998).Draw(t, "whole"),
			rapid.IntRange(0, 9).Draw(t, "tenths"), rapid.IntRange(1, 9).Draw(t, "cents"))
		if got, err := amount(text(input)); string(got.Content) != input {
			t.Fatalf("%s became %q, %v", input, got.Content, err)
		}
	})
}

func FuzzOutputIsInTheDomain(f *testing.F) {
	for _, r := range ready {
		for input := range r.cases {
			f.Add(input, false)
			f.Add(strconv.Quote(input), true)
		}
	}
	f.Fuzz(func(t *testing.T, data string, asJSON bool) {
		input := text(data)
		if asJSON {
			input.ContentType = engine.JSONValueType
		}
		for name, r := range ready {
			got, err := r.clean(input)
			if err == nil && !slices.Contains(r.domain, string(got.Content)) ||
				err != nil && (got.Content != nil || err.Error() != sanitize.ErrRefused.Error()) {
				t.Errorf("%s(%q) = %q, %v", name, data, got.Content, err)
			}
		}
	})
}
