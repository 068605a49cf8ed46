// Package testmembers checks that golden files cover a stored format. A member that
// none has could be renamed or dropped with no test failing.
package testmembers

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

// Check fails if a member of a record is in none of the golden files that a glob matches. recordTypes
// gives the type of each kind, by a pattern for the kind. Another test checks the types in elsewhere.
func Check(t *testing.T, files string, recordTypes map[string]reflect.Type, elsewhere ...reflect.Type) {
	found := map[string]bool{}
	for kind, of := range recordTypes {
		found["a record of kind "+kind] = false
		noteMembers(found, reflect.Zero(of))
	}
	matched, _ := filepath.Glob(files)
	for _, file := range matched {
		var golden struct{ Records []struct{ Kind, Data string } }
		data, err := os.ReadFile(file)
		if err != nil || json.Unmarshal(data, &golden) != nil {
			t.Fatalf("cannot read %s: %v", file, err)
		}
		for _, record := range golden.Records {
			noteRecord(t, found, recordTypes, record.Kind, []byte(record.Data))
		}
	}
	for _, of := range elsewhere {
		others := map[string]bool{}
		noteMembers(others, reflect.Zero(of))
		maps.DeleteFunc(found, func(member string, _ bool) bool { _, other := others[member]; return other })
	}
	for _, member := range slices.Sorted(maps.Keys(found)) {
		if !found[member] {
			t.Errorf("no golden file has %s", member)
		}
	}
}

func noteRecord(t *testing.T, found map[string]bool, recordTypes map[string]reflect.Type, kind string, data []byte) {
	for pattern, of := range recordTypes {
		if !regexp.MustCompile("^" + pattern + "$").MatchString(kind) {
			continue
		}
		header, _, _ := bytes.Cut(data, []byte("\n")) // a value's content follows its JSON
		decoded := reflect.New(of)
		if err := json.Unmarshal(header, decoded.Interface(), json.RejectUnknownMembers(true)); err != nil {
			t.Errorf("a record of kind %s: %v", kind, err)
		}
		found["a record of kind "+pattern] = true
		noteMembers(found, decoded)
	}
}

// noteMembers lists each member that the value could have, and marks those that are set.
func noteMembers(found map[string]bool, value reflect.Value) {
	switch of := value.Type(); of.Kind() {
	case reflect.Pointer:
		if noteMembers(found, reflect.Zero(of.Elem())); !value.IsNil() {
			noteMembers(found, value.Elem())
		}
	case reflect.Slice:
		noteMembers(found, reflect.Zero(of.Elem()))
		for _, element := range value.Seq2() {
			noteMembers(found, element)
		}
	case reflect.Struct:
		for field, member := range value.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name == "-" {
				continue
			}
			if name != "" {
				name = of.Name() + "." + name
				found[name] = found[name] || !member.IsZero() && (member.Kind() != reflect.Slice || member.Len() != 0)
			}
			if name != "" || field.Anonymous {
				noteMembers(found, member)
			}
		}
	default:
	}
}
