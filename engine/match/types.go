package match

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/names"
)

// A Type limits a value to a short and plain form, bare or in quotes. The zero Type sets no limit.
type Type string

// The types.
const (
	Integer Type = "integer" // up to 20 digits
	Numeric Type = "number"  // up to 20 digits on each side of the point, and 3 in an exponent
	Boolean Type = "boolean"
	Date    Type = "date"  // 2006-01-02
	Time    Type = "time"  // a date and a time of day; the seconds and the zone may be left out
	Email   Type = "email" // one address in ASCII, with no display name; it can still spell a few words
)

// A form is what the values of a type look like.
type form struct {
	pattern func() *regexp.Regexp
	// noun and example describe it to a model.
	noun, example string
}

func whole(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) })
}

const (
	day   = `\d{4}-\d\d-\d\d`
	clock = `([01]\d|2[0-3]):[0-5]\d(:([0-5]\d|60)(\.\d{1,9})?)?(Z|[-+]([01]\d|2[0-3]):?[0-5]\d)?`
	// maxTyped is the length of the longest address that mail servers take.
	maxTyped = 254
)

var forms = map[Type]form{
	Integer: {whole(`-?\d{1,20}`), "an integer", `7`},
	Numeric: {whole(`-?\d{1,20}(\.\d{1,20})?([eE][-+]?\d{1,3})?`), "a number", `1.5`},
	Boolean: {whole(`true|false`), "a boolean", `true`},
	Date:    {whole(day), "a date", `"2024-02-29"`},
	Time:    {whole(day + `[T ]` + clock), "a date and time", `"2024-02-29T10:00"`},
	// "%" and "!" are left out, since some servers route by them.
	Email: {whole(`\w[\w.+'-]{0,63}@([[:alnum:]][[:alnum:]-]*\.)+[[:alpha:]][[:alnum:]-]+`),
		"an email address", `"ann@corp.example"`},
}

// Validate refuses a type that is not known.
func (t Type) Validate() error {
	if _, known := forms[t]; !known && t != "" {
		return fmt.Errorf("%s is not one of: boolean, date, email, integer, number, time", names.Quote(string(t)))
	}
	return nil
}

// Allows reports whether a JSON value has the type.
func (t Type) Allows(value jsontext.Value) bool {
	it := newItem(value, PathStyle{})
	return t.include(&it) == Yes
}

func (t Type) include(it *item) Truth {
	switch {
	case t == "" || t.spells(it.text):
		return Yes
	case it.kind != '"' || it.text == "":
		return Undecided
	case t == Email && !strings.Contains(it.loose.of(it.text, loosely), "@"),
		(t == Integer || t == Numeric) && !strings.ContainsFunc(it.text, unicode.IsNumber):
		return No
	}
	return Undecided // tools read "tomorrow" as a date, and "yes" as true
}

func (t Type) spells(text string) bool {
	form, known := forms[t]
	if !known || len(text) > maxTyped || !form.pattern().MatchString(text) {
		return false
	}
	if t == Date || t == Time {
		_, err := time.Parse(time.DateOnly, text[:len(time.DateOnly)])
		return err == nil
	}
	return true
}
