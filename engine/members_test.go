package engine

import (
	"reflect"
	"testing"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/ledger"
	"github.com/labelseal/labelseal/internal/testmembers"
)

// recordTypes gives the type of each kind of record, by a pattern for the kind.
var recordTypes = map[string]reflect.Type{
	sessionKind:            reflect.TypeFor[sessionRecord](),
	valueKind + `\w+`:      reflect.TypeFor[held](),
	callKind + `\w+`:       reflect.TypeFor[callRecord](),
	consentKind + `\w+`:    reflect.TypeFor[consentRecord](),
	plansKind:              reflect.TypeFor[plansRecord](),
	denialKind:             reflect.TypeFor[Denial](),
	reviewKind:             reflect.TypeFor[pending](),
	reviewLinkKind + `\w+`: reflect.TypeFor[reviewLink](),
	rejectionKind:          reflect.TypeFor[rejection](),
	readKind + `\w+`:       reflect.TypeFor[readText](),
	unrecordedKind:         reflect.TypeFor[answerEvent](),
	requestKind:            reflect.TypeFor[struct{}](),
	incidentKind:           reflect.TypeFor[Incident](),
	// The ledger's own test covers the rest of its records. These are here for the members of a source.
	`store/\w+/journal`: reflect.TypeFor[ledger.Write](),
	`store/\w+(/in/\w+)?`: reflect.TypeFor[struct {
		ledger.Entry
		Below  flow.Sources `json:"below"`
		Clears int64        `json:"clears"`
	}](),
	"quota": reflect.TypeFor[map[int64]int64](),
}

func TestEachMemberOfEachRecordIsInAGoldenFile(t *testing.T) {
	testmembers.Check(t, "testdata/*/v*.json", recordTypes)
}
