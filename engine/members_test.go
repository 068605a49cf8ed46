package engine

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

// recordTypes gives the type of each kind of record, by a pattern for the kind.
var recordTypes = map[string]reflect.Type{
	sessionKind:              reflect.TypeFor[sessionRecord](),
	valueKind + `\w+`:        reflect.TypeFor[held](),
	storeKind:                reflect.TypeFor[storeHead](),
	storeKind + `/\w+`:       reflect.TypeFor[entryRecord](),
	storeKind + `/\w+/clear`: reflect.TypeFor[clearRecord](),
	callKind + `\w+`:         reflect.TypeFor[callRecord](),
	consentKind + `\w+`:      reflect.TypeFor[consentRecord](),
	plansKind:                reflect.TypeFor[plansRecord](),
	denialKind:               reflect.TypeFor[Denial](),
	reviewKind:               reflect.TypeFor[reviewRecord](),
	reviewLinkKind + `\w+`:   reflect.TypeFor[reviewLink](),
	rejectionKind:            reflect.TypeFor[rejection](),
	requestKind:              reflect.TypeFor[struct{}](),
	incidentKind:             reflect.TypeFor[Incident](),
	quotaKind:                reflect.TypeFor[usage](),
}

// A member that no golden record has could be renamed or dropped with no test failing.
func TestEachMemberOfEachRecordIsInAGoldenFile(t *testing.T) {
	// The databases in sqlstore/testdata have these. Only the first release wrote
	// the one, and the other is a record's version, which only a database keeps.
	found := map[string]bool{"storeHead.sources": true, "storeHead.loss": true}
	for kind, of := range recordTypes {
		found["a record of kind "+kind] = false
		noteMembers(found, reflect.Zero(of))
	}
	files, _ := filepath.Glob(filepath.Join("testdata", "*", "v*.json"))
	for _, file := range files {
		var golden struct{ Records []struct{ Kind, Data string } }
		data, err := os.ReadFile(file)
		if err != nil || json.Unmarshal(data, &golden) != nil {
			t.Fatalf("cannot read %s: %v", file, err)
		}
		for _, record := range golden.Records {
			noteRecord(t, found, record.Kind, []byte(record.Data))
		}
	}
	for _, member := range slices.Sorted(maps.Keys(found)) {
		if !found[member] {
			t.Errorf("no golden file has %s", member)
		}
	}
}

func noteRecord(t *testing.T, found map[string]bool, kind string, data []byte) {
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
